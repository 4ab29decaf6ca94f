"""The ways to run a step. They compute the same, up to rounding."""

from collections.abc import Callable
from dataclasses import dataclass

from model.layers.norm import PLAIN_KERNELS, NormKernels


@dataclass(frozen=True)
class FastPath:
    name: str
    working_weights: bool = True
    kernels: Callable[[], NormKernels] = lambda: PLAIN_KERNELS
    streams: bool = False


def _fused_kernels() -> NormKernels:
    from model.layers.fused_norm import FUSED_KERNELS  # Only this path needs Triton.

    return FUSED_KERNELS


PLAIN = FastPath("plain", working_weights=False)
WORKING_WEIGHTS = FastPath("working weights")
FUSED = FastPath("working weights and the fused norm", kernels=_fused_kernels)
STREAMS = FastPath("the fused norm on several streams", kernels=_fused_kernels, streams=True)
# A race between streams could pass the short start-up check, so only benchmarks.gpu tries them.
CANDIDATES = WORKING_WEIGHTS, FUSED
