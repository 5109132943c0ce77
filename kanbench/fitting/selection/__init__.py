"""From searched equations to the finished ladder."""
