"""From a configuration to checked settings, estimators and cases."""
