"""HE-CycleGAN: networks, training, images and metrics. Needs no Ray, Optuna, MLflow or pydantic."""
