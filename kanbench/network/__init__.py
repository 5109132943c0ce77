"""What a model is: library functions, the network, its bounds and its JSON form."""
