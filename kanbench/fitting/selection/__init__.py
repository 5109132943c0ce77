"""From the archive to the finished ladder."""
