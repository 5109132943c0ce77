"""From a dataset's configuration to its training and test rows."""
