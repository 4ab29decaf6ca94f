"""The generator and its high-frequency feature extractors (Section 3.1).

Convolutions that feed an instance norm have no bias, since the norm would remove it.
"""

import math
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.layers.convolutions import ToImage, UpsampleConv, doubled
from model.layers.haar import detail_filters
from model.layers.norm import normalise, reflect
from model.layers.winograd import WinogradConv

if TYPE_CHECKING:
    from model.he_cyclegan.method import HECycleGAN

RELU = 0.0  # As the slope of a leaky one.


class HFFE(nn.Module):
    """Sums the bands and applies ECA before upsampling, which commutes with both."""

    band_sum: Tensor

    def __init__(self, channels: int, eca: bool) -> None:
        super().__init__()
        band_sum = detail_filters(1).sum(0).repeat(channels, 1, 1, 1)
        self.register_buffer("band_sum", band_sum, persistent=False)
        size = int((math.log2(channels) + 1) / 2) | 1  # ECA-Net's rule: the nearest odd size.
        self.eca = nn.Conv1d(1, 1, size, padding=size // 2, bias=False) if eca else None

    def forward(self, features: Tensor) -> Tensor:
        detail = F.conv2d(features, self.band_sum, stride=2, groups=len(self.band_sum))
        if self.eca is not None:
            # As a single 2-D image, the batch's channel means take a far lighter kernel.
            means, weight = detail.movedim(1, -1).mean((1, 2))[None, None], self.eca.weight[None]
            attention = F.conv2d(means, weight, padding=(0, weight.shape[-1] // 2))[0, 0].sigmoid()
            detail = detail * attention[:, :, None, None]
        return doubled(detail)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = WinogradConv(channels), WinogradConv(channels)

    def forward(self, features: Tensor) -> Tensor:
        hidden = normalise(self.first(reflect(features, 1)), RELU, margin=1)
        return normalise(self.second(hidden), residual=features)


class Generator(nn.Module):
    """Maps images in [-1, 1], with sides that are multiples of 8, to the other domain."""

    def __init__(self, config: "HECycleGAN") -> None:
        super().__init__()
        w = config.width
        self.encoder = nn.ModuleList(
            [
                nn.Conv2d(3, w, 7, padding=3, padding_mode="reflect", bias=False),
                nn.Conv2d(w, 2 * w, 3, stride=2, padding=1, bias=False),
                nn.Conv2d(2 * w, 4 * w, 3, stride=2, padding=1, bias=False),
            ]
        )
        self.blocks = nn.Sequential(*(ResidualBlock(4 * w) for _ in range(config.residual_blocks)))
        self.concatenates = config.hffe_concatenates
        inputs = [
            w * 2**tap * (1 + (on and self.concatenates)) for tap, on in enumerate(config.hffe_taps)
        ]
        self.decoder = nn.ModuleList(
            [UpsampleConv(inputs[2], 2 * w), UpsampleConv(inputs[1], w), ToImage(inputs[0])]
        )
        taps = [tap for tap in range(3) if config.hffe_taps[tap]]
        self.hffe = nn.ModuleDict({str(tap): HFFE(w * 2**tap, config.eca) for tap in taps})

    def forward(self, *batches: Tensor) -> Tensor:
        """Several batches run as one after the first layer, where only fakes need a gradient."""
        firsts, details = [self.encoder[0](images) for images in batches], {}
        features = torch.cat(firsts) if len(firsts) > 1 else firsts[0]
        del firsts
        for tap, encode in enumerate(self.encoder):
            features = normalise(encode(features) if tap else features, RELU)
            if str(tap) in self.hffe:
                details[tap] = self.hffe[str(tap)](features)
        features = self.blocks(features)
        if 2 in details:
            both = features, details.pop(2)
            features = torch.cat(both, 1) if self.concatenates else torch.add(*both)
        features = self._joined(self.decoder[0](features), details.pop(1, None), margin=0)
        features = self._joined(self.decoder[1](features), details.pop(0, None), margin=3)
        # bf16 is too coarse for grey levels near white.
        return torch.tanh(self.decoder[2](features).to(batches[0].dtype))

    def _joined(self, features: Tensor, detail: Tensor | None, margin: int) -> Tensor:
        """Ends a decoder module, joins HFFE's detail, and pads for the next."""
        if self.concatenates and detail is not None:
            return reflect(torch.cat([normalise(features, RELU), detail], 1), margin)
        return normalise(features, RELU, detail, margin)
