"""The 384 DINOv2 features that `dino_fd` compares. They owe nothing to ImageNet's labels."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model import pretrained
from model.backbone import features_of, normalised, pointwise_dilation, read_weights, scaled_to
from model.size import Size, width_and_height
from model.training.precision import full_precision

SIDES = (112, 224)


def dino_side(size: Size) -> int:
    """The smaller side takes a quarter of the time, and serves where it loses no detail."""
    return SIDES[max(width_and_height(size)) > SIDES[0]]


class DinoFeatures:
    """The class token after the last norm."""

    def __init__(self, weights_path: Path, device: torch.device) -> None:
        self.weights_path, self.device = weights_path, device
        self.networks: dict[int, nn.Module] = {}

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        side = dino_side((pixels.shape[2], pixels.shape[1]))
        if side not in self.networks:
            self.networks[side] = self._load(side)
        network = self.networks[side]
        return features_of(lambda x: network(normalised(scaled_to(x, side))), pixels, self.device)

    @full_precision()
    def _load(self, side: int) -> nn.Module:
        import timm  # It takes seconds, and most trials never need it.
        from timm.models.vision_transformer import checkpoint_filter_fn

        with torch.device("meta"):
            network: Any = timm.create_model(pretrained.DINO.removeprefix("timm/"), img_size=side)
        weights = checkpoint_filter_fn(read_weights(self.weights_path), network)
        network.load_state_dict(weights, assign=True)
        for name, layer in list(network.named_modules()):
            if isinstance(layer, nn.Linear):
                network.set_submodule(name, _Pointwise(layer))
        return network.eval().to(self.device)


class _Pointwise(nn.Module):
    """A linear layer over tokens as a convolution, for the sake of `pointwise_dilation`."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, tokens: Tensor) -> Tensor:
        weight, dilation = self.linear.weight[..., None, None], pointwise_dilation(tokens.device)
        row = F.conv2d(
            tokens[:, None].permute(0, 3, 1, 2), weight, self.linear.bias, 1, 0, dilation
        )
        return row.permute(0, 2, 3, 1)[:, 0]
