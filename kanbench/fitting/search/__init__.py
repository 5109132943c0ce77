"""The objective, and the search that lowers it."""
