"""What is fitted: the rows, the loss and the allowance of work."""
