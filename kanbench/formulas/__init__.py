"""Formulas with named constants: their tree, and the ways between that, a network and text."""
