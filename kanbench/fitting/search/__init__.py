"""The objective, the jobs that lower it, and the archive that they fill."""
