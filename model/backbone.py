"""What all pretrained networks share: reading their weights, and their input scale."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from model.errors import InputError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:  # By content: hub caches keep files under their hashes.
            is_safetensors = file.read(9).endswith(b"{")
        if is_safetensors:
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, "cpu", weights_only=True))
    except Exception as error:  # A file that is something else fails in many ways.
        raise InputError(f"{path} holds no weights that load safely") from error


def normalised(
    images: Tensor, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> Tensor:
    """From [-1, 1]. Scalars only, so that no tensor is copied to the device inside a step."""
    channels = [(c / 2 + 0.5 - m) / s for c, m, s in zip(images.unbind(1), mean, std, strict=True)]
    return torch.stack(channels, -1).permute(0, 3, 1, 2)
