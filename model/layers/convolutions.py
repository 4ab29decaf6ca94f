"""Layers that compute what their textbook forms do, in less time."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def instance_norm(features: Tensor) -> Tensor:
    """Batch norm of each sample alone, which is the same function.

    PyTorch's own copies channels-last features to the other layout and back; batch norm has
    channels-last kernels.
    """
    if torch.compiler.is_compiling():
        return F.instance_norm(features)
    if len(features) == 1:
        return torch.native_batch_norm(features, None, None, None, None, True, 0, 1e-5)[0]
    return torch.cat([instance_norm(sample) for sample in features.split(1)])


def reflect(features: Tensor, margin: int) -> Tensor:
    return F.pad(features, (margin,) * 4, mode="reflect")


def padded_to_multiple(network: Callable[[Tensor], Tensor], images: Tensor, step: int) -> Tensor:
    """Pads the images' sides to what a network takes, and crops its result."""
    height, width = images.shape[2:]
    right, bottom = ((side + step - 1) // step * step - side for side in (width, height))
    translated = network(F.pad(images, (0, right, 0, bottom), mode="replicate"))
    return translated.narrow(2, 0, height).narrow(3, 0, width)


class ToImage(nn.Conv2d):
    """The 7x7 convolution to 3 channels, run as a stride-2 one that yields 2x2 pixels at once."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 3, 7)

    def forward(self, features: Tensor) -> Tensor:
        assert self.bias is not None
        shifts = [F.pad(self.weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
        weight = torch.stack(shifts, 1).flatten(0, 1)
        bias = self.bias[:, None].expand(3, 4).flatten()
        return F.pixel_shuffle(F.conv2d(reflect(features, 3), weight, bias, stride=2), 2)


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
