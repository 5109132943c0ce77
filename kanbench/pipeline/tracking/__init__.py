"""MLflow as a mirror of the output folder."""
