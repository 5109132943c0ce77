"""KAN layers for torch."""
