"""One scikit-learn estimator for each model."""
