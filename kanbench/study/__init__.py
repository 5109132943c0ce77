"""Splits, metrics, tuning, SHAP and statistical tests."""
