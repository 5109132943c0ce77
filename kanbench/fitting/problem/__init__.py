"""What is fitted: the rows and their weights, the loss, the box and the count of work."""
