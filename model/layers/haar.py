"""The Haar wavelet transform (the paper's Algorithm 1)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def detail_filters(channels: int) -> Tensor:
    """Stride-2 convolution weights that give LH, HL and HH of each channel in turn."""
    low, high = torch.tensor([1.0, 1.0]), torch.tensor([-1.0, 1.0])
    bands = torch.stack([high.outer(low), low.outer(high), high.outer(high)]) / 2
    return torch.einsum("oi,bhw->obihw", torch.eye(channels), bands).flatten(0, 1)


def detail_bands(images: Tensor) -> Tensor:
    return F.conv2d(images, detail_filters(images.shape[1]).to(images), stride=2)
