"""A 3x3 convolution with a quarter of the multiplications, for training on a CPU.

This is F(4x4, 3x3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016.
Each 6x6 tile and each filter is transformed to 36 values, where convolving is one matrix product
over the channels for each value.
"""

import functools
import itertools
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRIDE, TILE = 4, 6
# With infinity as the sixth. In float32 they give a relative error of about 2e-6.
POINTS = 0, 1, -1, 0.5, -2
# With fewer, the transforms cost more than the product saves.
LEAST_CHANNELS, LEAST_PIXELS = 128, 1024


class WinogradConv(nn.Conv2d):
    """An unpadded 3x3. Scores and exports, which need no gradient, use PyTorch's own."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        height, width = (side - 2 for side in features.shape[2:])
        if not (
            torch.is_grad_enabled()
            and self.weight.requires_grad
            and features.is_cpu
            and not (torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"))
            and self.in_channels >= LEAST_CHANNELS
            and height * width >= LEAST_PIXELS
        ):
            return super().forward(features)
        right, bottom = -width % STRIDE, -height % STRIDE
        if right or bottom:
            result = _Convolution.apply(F.pad(features, (0, right, 0, bottom)), self.weight)
            return F.pad(result, (0, -right, 0, -bottom))  # A slice would lose the layout.
        return _Convolution.apply(features, self.weight)


class _Convolution(torch.autograd.Function):
    """Takes one sample at a time, so that its temporaries stay in the cache.

    The backward pass transforms the inputs again, since they take less memory than their values.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features, weight)
        transforms, filters = _transforms(weight.dtype), _filter_values(weight)
        count, _, height, width = features.shape
        shape = count, len(weight), height - 2, width - 2
        result = torch.empty(
            shape, dtype=weight.dtype, device=weight.device, memory_format=torch.channels_last
        )
        for sample in range(count):
            products = _values(transforms.inputs, features[sample], TILE) @ filters.mT
            tiles = _tiles(result[sample], STRIDE)
            tiles.copy_(_each(transforms.outputs.T, products.transpose(0, 1)).view_as(tiles))
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        features, weight = context.saved_tensors
        transforms, filters = _transforms(weight.dtype), _filter_values(weight)
        of_features, of_filters = torch.zeros_like(features), weight.new_zeros(filters.shape)
        for sample in range(len(features)):
            of_products = _values(transforms.outputs, gradient[sample], STRIDE)
            of_filters.baddbmm_(of_products.mT, _values(transforms.inputs, features[sample], TILE))
            tiles = _tiles(of_features[sample], TILE)
            of_tiles = _each(transforms.inputs.T, (of_products @ filters).transpose(0, 1))
            # Tiles overlap, but within each of these four parts no two of them do.
            for rows, columns in itertools.product((slice(STRIDE), slice(STRIDE, TILE)), repeat=2):
                tiles[:, :, rows, columns].add_(of_tiles.view_as(tiles)[:, :, rows, columns])
        of_weight = _each(transforms.filters.T, of_filters.transpose(0, 1))
        return of_features, of_weight.unflatten(1, (3, 3)).movedim(-1, 1)


class _Transforms(NamedTuple):
    """The paper's B^T, G and A, each for both axes at once."""

    inputs: Tensor
    filters: Tensor
    outputs: Tensor


@functools.cache
def _transforms(dtype: torch.dtype) -> _Transforms:
    def evaluation(coefficients: int) -> Tensor:
        rows = [[point**power for power in range(coefficients)] for point in POINTS]
        at_infinity = [0] * (coefficients - 1) + [1]
        return torch.tensor([*rows, at_infinity], dtype=torch.float64, device="cpu")

    axes = evaluation(TILE).inverse().T.contiguous(), evaluation(3), evaluation(STRIDE)
    return _Transforms(*(axis.kron(axis).to(dtype) for axis in axes))


def _tiles(sample: Tensor, side: int) -> Tensor:
    """A view of (tile's row, tile's column, row in the tile, column in it, channel)."""
    return sample.unfold(1, side, STRIDE).unfold(2, side, STRIDE).movedim(0, -1)


def _each(transform: Tensor, tiles: Tensor) -> Tensor:
    """`matmul` would fold the tiles into one product, whose operands outgrow the cache."""
    return torch.bmm(transform.expand(len(tiles), -1, -1), tiles)


def _values(transform: Tensor, sample: Tensor, side: int) -> Tensor:
    """(value, tile, channel)"""
    tiles = _tiles(sample, side).reshape(-1, side * side, len(sample))
    return _each(transform, tiles).transpose(0, 1)


def _filter_values(weight: Tensor) -> Tensor:
    """(value, output channel, input channel)"""
    return _each(_transforms(weight.dtype).filters, weight.flatten(2).mT).transpose(0, 1)
