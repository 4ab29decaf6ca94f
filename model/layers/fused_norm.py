"""`norm.normalise` and `norm.reflect` as Triton kernels. Only the start-up check imports this."""

from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from model.layers import triton_kernels as kernels
from model.layers.norm import EPSILON, PLAIN_KERNELS, NormKernels

TILE_VALUES, MOST_TILE_CHANNELS = 4096, 64
PROGRAMS_A_SAMPLE = 2 * kernels.MOST_SUMS  # Half as many take the sums.
# Triton 3.9 warns unless this is named, and 3.10 would turn it off.
COMPILER_OPTIONS = {"enable_fp_fusion": True}
DTYPES = torch.float32, torch.bfloat16, torch.float16


class Launch(NamedTuple):
    """The grids of the kernels that sum and of the others, and the arguments that all take."""

    summing: tuple[int, int, int]
    applying: tuple[int, int, int]
    arguments: dict[str, int]


def launch_for(shape: tuple[int, ...]) -> Launch:
    samples, channels, height, width = shape
    across = min(MOST_TILE_CHANNELS, triton.next_power_of_2(channels))
    pixels = TILE_VALUES // across
    groups, tiles = triton.cdiv(channels, across), triton.cdiv(height * width, pixels)
    return Launch(
        (min(tiles, triton.cdiv(PROGRAMS_A_SAMPLE, 2 * groups)), groups, samples),
        (min(tiles, triton.cdiv(PROGRAMS_A_SAMPLE, groups)), groups, samples),
        {"H": height, "W": width, "C": channels, "BC": across, "BP": pixels} | COMPILER_OPTIONS,
    )


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: float, residual: Tensor | None, margin: int) -> Tensor:
        x = _channels_last(x)
        added = x if residual is None else _channels_last(residual)
        summing, applying, arguments = launch_for(x.shape)
        sums, stats = _pairs(x, summing[0]), _pairs(x, 1)
        out = _resized(x, margin, torch.promote_types(x.dtype, added.dtype))
        kernels.sum_features[summing](x, sums, **arguments)
        options = arguments | {"ADDS": residual is not None, "MARGIN": margin}
        kernels.normalise[applying](
            x, sums, added, out, stats, summing[0], slope, EPSILON, **options
        )
        ctx.save_for_backward(x, stats)
        ctx.slope, ctx.margin = slope, margin
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        (x, stats), margin, adds = ctx.saved_tensors, ctx.margin, ctx.needs_input_grad[2]
        grad = _incoming(grad)
        if adds and margin:
            grad, margin = _folded(grad, margin), 0
        summing, applying, arguments = launch_for(x.shape)
        sums, out = _pairs(x, summing[0]), torch.empty_like(x)
        options = arguments | {"MARGIN": margin}
        kernels.sum_gradients[summing](grad, x, stats, sums, ctx.slope, **options)
        kernels.input_gradient[applying](
            grad, x, stats, sums, out, summing[0], ctx.slope, **options
        )
        return out, None, grad if adds else None, None


class _Reflect(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, margin: int) -> Tensor:
        out, launch = _resized(x, margin, x.dtype), launch_for(x.shape)
        kernels.reflect[launch.applying](_channels_last(x), out, MARGIN=margin, **launch.arguments)
        ctx.margin = margin
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _folded(_incoming(grad), ctx.margin), None


def _folded(grad: Tensor, margin: int) -> Tensor:
    out = _resized(grad, -margin, grad.dtype)
    launch = launch_for(out.shape)
    kernels.fold[launch.applying](grad, out, MARGIN=margin, **launch.arguments)
    return out


def _incoming(grad: Tensor) -> Tensor:
    # `once_differentiable` would let `autograd.grad` drop a gradient penalty without a word.
    if torch.is_grad_enabled():
        raise RuntimeError("the fused norm has no second derivative")
    return _channels_last(grad)


def _channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)


def _resized(features: Tensor, margin: int, dtype: torch.dtype) -> Tensor:
    samples, channels, height, width = features.shape
    shape = samples, channels, height + 2 * margin, width + 2 * margin
    return torch.empty(
        shape, dtype=dtype, device=features.device, memory_format=torch.channels_last
    )


def _pairs(features: Tensor, count: int) -> Tensor:
    return features.new_empty((len(features), count, 2, features.shape[1]), dtype=torch.float32)


def _fits(features: Tensor, margin: int) -> bool:
    """A pixel must be mirrored in at most one edge an axis, and a sample's offsets fit 32 bits."""
    _, channels, height, width = features.shape
    values = channels * (height + 2 * margin) * (width + 2 * margin)
    return features.dtype in DTYPES and min(height, width) > 2 * margin + 1 and values < 2**30


def _normalise(features: Tensor, slope: float, residual: Tensor | None, margin: int) -> Tensor:
    if _fits(features, margin) and (residual is None or residual.shape == features.shape):
        return _Normalise.apply(features, float(slope), residual, margin)
    return PLAIN_KERNELS.normalise(features, slope, residual, margin)


def _reflect(features: Tensor, margin: int) -> Tensor:
    reflect = _Reflect.apply if _fits(features, margin) else PLAIN_KERNELS.reflect
    return reflect(features, margin)


FUSED_KERNELS = NormKernels(_normalise, _reflect)
