"""Storage, MLflow, Ray start-up and job submission."""
