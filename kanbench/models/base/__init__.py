"""What all estimators share: checked inputs, scaling and the fitted interface."""
