"""What all pretrained networks share: reading their weights, and their input scale."""

import hashlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from model.errors import InputError
from model.pretrained import TENSORFLOW_INCEPTION_SHA256
from model.training.precision import full_precision

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# PyTorch no longer loads its format of before 1.6 safely, so such files are known by their SHA-256.
PUBLISHED_IN_THE_OLD_FORMAT = {
    "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",  # LPIPS's VGG heads
    TENSORFLOW_INCEPTION_SHA256,
}


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:  # By content: hub caches keep files under their hashes.
            is_safetensors = file.read(9).endswith(b"{")
        if is_safetensors:
            return safetensors.torch.load_file(path)
        content = path.read_bytes()
        is_published = hashlib.sha256(content).hexdigest() in PUBLISHED_IN_THE_OLD_FORMAT
        return dict(torch.load(io.BytesIO(content), "cpu", weights_only=not is_published))
    except Exception as error:  # A file that is something else fails in many ways.
        raise InputError(
            f"{path} holds no weights that load safely; give a safetensors file, or one that "
            "PyTorch 1.6 or later saved"
        ) from error


@full_precision()
def features_of(
    network: Callable[[Tensor], Tensor], pixels: np.ndarray, device: torch.device
) -> np.ndarray:
    """A row for each 8-bit image. `network` gets them as (N, 3, height, width), still in 8 bits."""
    batch_size = 32 if device.type == "cuda" else 6  # A CPU is fastest within its cache.
    batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(batch_size)
    # A copy, since a view of a class token would keep all the other tokens alive.
    return np.concatenate([network(batch.to(device)).cpu().numpy().copy() for batch in batches])


def pointwise_dilation(device: torch.device) -> tuple[int, int]:
    """It changes no value of a 1x1 convolution, only the library that computes it.

    On one thread PyTorch gives an undilated one to MKL, which on AMD has half of oneDNN's speed.
    """
    return (2, 2) if device.type == "cpu" else (1, 1)


def scaled_to(images: Tensor, side: int) -> Tensor:
    """From 8 bits to squares in [-1, 1]."""
    resized = F.interpolate(images.float(), (side, side), mode="bicubic", antialias=True)
    return resized.clamp(0, 255) / 127.5 - 1


def normalised(
    images: Tensor, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> Tensor:
    """From [-1, 1]. Scalars only, so that no tensor is copied to the device inside a step."""
    channels = [(c / 2 + 0.5 - m) / s for c, m, s in zip(images.unbind(1), mean, std, strict=True)]
    return torch.stack(channels, -1).permute(0, 3, 1, 2)
