"""Which device trains, and in what precision."""

import contextlib
from collections.abc import Iterator

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_precision(device: torch.device) -> torch.dtype:
    if device.type != "cuda":
        return torch.float32
    native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native_bf16 else torch.float16


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """For scores and translations: no gradients, no autocast, and no TF32, cuDNN's default."""
    with (
        torch.no_grad(),
        torch.autocast("cuda", enabled=False),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
    ):
        yield
