"""The library functions, placed on the range of one input or node, and their prices."""
