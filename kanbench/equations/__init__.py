"""The equation as people and other programs read it."""
