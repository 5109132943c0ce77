"""Runs the manual's examples: for the tests, and to renew the outputs and plots that it shows."""
