"""Reading a user's formula against a table, and fitting it."""
