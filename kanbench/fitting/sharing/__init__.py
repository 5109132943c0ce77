"""Hidden nodes that several outputs read."""
