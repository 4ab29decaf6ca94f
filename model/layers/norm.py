"""Instance norm with what follows it in our networks, by PyTorch's operations or fused."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-5


def normalise(
    features: Tensor, slope: float = 1.0, residual: Tensor | None = None, margin: int = 0
) -> Tensor:
    """Instance norm, a leaky ReLU of `slope` (1 is none), `residual` added, reflection padding."""
    return _in_use().normalise(features, slope, residual, margin)


def reflect(features: Tensor, margin: int) -> Tensor:
    return _in_use().reflect(features, margin) if margin else features


class NormKernels(NamedTuple):
    """One way to compute the two functions above."""

    normalise: Callable[[Tensor, float, Tensor | None, int], Tensor]
    reflect: Callable[[Tensor, int], Tensor]


def _plain_normalise(
    features: Tensor, slope: float, residual: Tensor | None, margin: int
) -> Tensor:
    features = _instance_norm(features)
    if slope != 1:
        features = F.leaky_relu_(features, slope) if slope else features.relu_()
    if residual is not None:
        features = features + residual
    return _plain_reflect(features, margin)


def _plain_reflect(features: Tensor, margin: int) -> Tensor:
    return F.pad(features, (margin,) * 4, mode="reflect") if margin else features


def _instance_norm(features: Tensor) -> Tensor:
    """Batch norm of each sample alone, which is the same function.

    PyTorch's own copies channels-last features to the other layout and back; batch norm has
    channels-last kernels.
    """
    if torch.compiler.is_compiling():
        return F.instance_norm(features, eps=EPSILON)
    if len(features) == 1:
        return torch.native_batch_norm(features, None, None, None, None, True, 0, EPSILON)[0]
    return torch.cat([_instance_norm(sample) for sample in features.split(1)])


PLAIN_KERNELS = NormKernels(_plain_normalise, _plain_reflect)
_kernels = ContextVar("norm_kernels", default=PLAIN_KERNELS)


@contextlib.contextmanager
def using(kernels: NormKernels) -> Iterator[None]:
    token = _kernels.set(kernels)
    try:
        yield
    finally:
        _kernels.reset(token)


def _in_use() -> NormKernels:
    return PLAIN_KERNELS if torch.compiler.is_compiling() else _kernels.get()
