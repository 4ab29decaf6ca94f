"""Layers that compute what their textbook forms do, in less time."""

import contextlib
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def padded_to_multiple(network: Callable[[Tensor], Tensor], images: Tensor, step: int) -> Tensor:
    """Pads the images' sides to what a network takes, and crops its result."""
    height, width = images.shape[2:]
    right, bottom = ((side + step - 1) // step * step - side for side in (width, height))
    translated = network(F.pad(images, (0, right, 0, bottom), mode="replicate"))
    return translated.narrow(2, 0, height).narrow(3, 0, width)


def doubled(features: Tensor) -> Tensor:
    """Nearest upsampling, which CUDA's autocast would turn to float32."""
    device = features.device.type
    lowering = torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if lowering else contextlib.nullcontext():
        return F.interpolate(features, scale_factor=2)


class ToImage(nn.Conv2d):
    """The 7x7 from padded features to 3 channels, as a stride-2 one that yields 2x2 pixels."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 3, 7)

    def forward(self, features: Tensor) -> Tensor:
        assert self.bias is not None
        shifts = [F.pad(self.weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
        weight = torch.stack(shifts, 1).flatten(0, 1)
        bias = self.bias[:, None].expand(3, 4).flatten()
        return F.pixel_shuffle(F.conv2d(features, weight, bias, stride=2), 2)


class UpsampleConv(nn.Conv2d):
    """Nearest upsampling and a zero-padded 3x3, as one 4x4 stride-2 transposed convolution."""

    tap_sums: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, bias=False)
        along_one_axis = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
        self.register_buffer("tap_sums", along_one_axis.kron(along_one_axis), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        weight = F.linear(self.weight.flatten(2).contiguous(), self.tap_sums)
        weight = weight.unflatten(2, (4, 4)).transpose(0, 1)
        return F.conv_transpose2d(features, weight, stride=2, padding=1)
