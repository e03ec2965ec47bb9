"""MLflow: runs and the model registry. Only the driver talks to it."""
