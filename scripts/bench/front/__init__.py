"""The front suite: accuracy at a given size, beside Operon and PySR."""
