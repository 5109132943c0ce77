"""The moves of the search, one kind to a file."""
