"""Command line, runner and tracking."""
