"""Fitting a formula that the user gives, and the standard errors of any equation's constants."""
