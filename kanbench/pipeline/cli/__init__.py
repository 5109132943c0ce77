"""The `kanbench` command and its subcommands."""
