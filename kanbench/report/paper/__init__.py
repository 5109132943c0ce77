"""A run beside the paper: what it reproduced, and what it beat."""
