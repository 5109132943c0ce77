"""Fitting the constants of a given structure, and the fit to first order."""
