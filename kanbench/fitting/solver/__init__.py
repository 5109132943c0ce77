"""Fitting the constants of a given structure."""
