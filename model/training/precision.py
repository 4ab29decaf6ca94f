"""Which device trains, and in what precision."""

import contextlib
from collections.abc import Iterator
from typing import Any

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
    """For scores and translations: no gradients, and float32 whatever the caller has set."""
    with _plain_arithmetic(torch.float32, tune_convolutions=False), torch.no_grad():
        yield


@contextlib.contextmanager
def training_settings(precision: torch.dtype) -> Iterator[None]:
    """Gradients are on, and only the step itself lowers the precision."""
    weights = torch.promote_types(precision, torch.float32)
    with _plain_arithmetic(weights, tune_convolutions=True), torch.inference_mode(False):
        yield


@contextlib.contextmanager
def _plain_arithmetic(dtype: torch.dtype, tune_convolutions: bool) -> Iterator[None]:
    """No autocast, no TF32 (cuDNN's default) and no bf16 inside oneDNN."""
    backends: Any = torch.backends
    cudnn, onednn = backends.cudnn, backends.mkldnn
    # Not `cudnn.flags`, which raises once a caller has set any `fp32_precision`. A level that
    # follows the one above it is then right already, so it is not set and goes on following.
    levels = backends, cudnn, cudnn.conv, backends.cuda.matmul, onednn.conv, onednn.matmul
    settings: list[tuple[Any, str, Any]] = [(level, "fp32_precision", "ieee") for level in levels]
    settings += [(cudnn, "enabled", True), (onednn, "enabled", True)]
    settings += [(cudnn, "benchmark", tune_convolutions)]
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(dtype)
        for device in "cpu", "cuda":
            stack.enter_context(torch.autocast(device, enabled=False))
        for owner, name, value in settings:
            if (before := getattr(owner, name)) != value:
                stack.callback(setattr, owner, name, before)
                setattr(owner, name, value)
        yield
