"""The moves of the search, one kind to a file, each priced on the linearised fit."""
