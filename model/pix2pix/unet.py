"""Pix2Pix's generator."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.layers.convolutions import padded_to_multiple
from model.layers.norm import normalise


class Norm(nn.Module):
    """The paper's batch norm, which at its batch of 1 normalises each image alone."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        gain, bias = (vector.to(features.dtype)[:, None, None] for vector in (self.gain, self.bias))
        return normalise(features) * gain + bias


class UNet(nn.Module):
    """Level k halves the image to w * 2^k channels, up to 8w, and is joined to its mirror level."""

    def __init__(self, w: int, depth: int, dropout: float) -> None:
        super().__init__()
        widths = [3, *(w * min(2**level, 8) for level in range(depth))]
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        for level in range(depth):
            outer, inner = widths[level : level + 2]
            is_first, is_last = level == 0, level == depth - 1
            down = nn.Sequential(nn.Conv2d(outer, inner, 4, 2, 1, bias=False))
            if not (is_first or is_last):  # The last level may have a single pixel.
                down.append(Norm(inner))
            joined = inner if is_last else 2 * inner
            up = nn.Sequential(nn.ConvTranspose2d(joined, outer, 4, 2, 1, bias=is_first))
            if not is_first:
                up.append(Norm(outer))
            if outer == 8 * w and not is_last:
                up.append(nn.Dropout(dropout))
            self.encoder.append(down)
            self.decoder.insert(0, up)
        self.size_multiple = 2**depth

    def forward(self, images: Tensor) -> Tensor:
        return padded_to_multiple(self._translate, images, self.size_multiple)

    def _translate(self, images: Tensor) -> Tensor:
        features = images
        skips: list[Tensor] = []
        for down in self.encoder:
            features = down(F.leaky_relu(features, 0.2) if skips else features)
            skips.append(features)
        for level, up in enumerate(self.decoder):
            skip = skips.pop()
            features = up((torch.cat([skip, features], 1) if level else skip).relu())
        return torch.tanh(features.to(images.dtype))
