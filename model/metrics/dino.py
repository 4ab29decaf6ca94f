"""The 384 DINOv2 features that `dino_fd` compares. They owe nothing to ImageNet's labels."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from model import pretrained
from model.backbone import features_of, normalised, read_weights, scaled_to
from model.training.precision import full_precision

SIDE = 224


class DinoFeatures:
    """The class token after the last norm."""

    @full_precision()
    def __init__(self, weights_path: Path, device: torch.device) -> None:
        import timm  # It takes seconds, and most trials never need it.
        from timm.models.vision_transformer import checkpoint_filter_fn

        with torch.device("meta"):
            network = timm.create_model(pretrained.DINO.removeprefix("timm/"), img_size=SIDE)
        network.load_state_dict(
            checkpoint_filter_fn(read_weights(weights_path), network), assign=True
        )
        self.network, self.device = network.eval().to(device), device

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return features_of(self._features, pixels, self.device)

    def _features(self, images: Tensor) -> Tensor:
        return self.network(normalised(scaled_to(images, SIDE)))
