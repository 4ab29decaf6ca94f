"""Tells what an error on a worker says about the trial, the storage or the card."""

import re

import safetensors
import torch

from infra.errors import InfraError, one_line
from model.errors import Diverged
from model.tensor_file import DamagedFile
from trainables.devices import UnusableGPU
from trainables.messages import Setback

# Only PyTorch's own GPU allocator has a class for it. A full card also fails in the driver, in
# cuBLAS and in cuDNN.
_HOST_FULL = "can't allocate memory"
_CARD_FULL = re.compile(
    r"CUDA.*out of memory|_STATUS_ALLOC_FAILED|ALLOCATION_FAILED|busy or unavailable"
)


def as_setback(error: Exception) -> Setback | None:
    """None for what may be a bug."""
    reason = one_line(error)
    if isinstance(error, Diverged):
        return Setback("diverged", reason)
    if isinstance(error, torch.OutOfMemoryError) or _CARD_FULL.search(str(error)):
        return Setback("out_of_memory", reason, _share_left_by_others())
    if isinstance(error, UnusableGPU):
        return Setback("device", reason)
    if isinstance(error, MemoryError) or _HOST_FULL in str(error):
        return Setback("out_of_memory", reason)
    if isinstance(error, DamagedFile | safetensors.SafetensorError | FileNotFoundError):
        return Setback("storage", f"{reason}; the same command writes a study's files again")
    if isinstance(error, InfraError | OSError):
        return Setback("storage", reason)
    return None


def _share_left_by_others() -> float | None:
    if not torch.cuda.is_available():
        return None
    try:
        free, total = torch.cuda.mem_get_info()
    except RuntimeError:  # Not even a context fits.
        return 0.0
    return (free + torch.cuda.memory_reserved()) / total
