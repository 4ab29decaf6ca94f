"""PyTorch's global settings as a caller may have them, put back for the tests that follow."""

import contextlib

import torch


@contextlib.contextmanager
def lower_matmul_precision():
    cuda, onednn = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    before = cuda.fp32_precision, onednn.fp32_precision
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")
        cuda.fp32_precision, onednn.fp32_precision = before


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)
