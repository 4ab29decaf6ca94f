"""The device that a trial trains on."""

import torch

from infra.errors import InfraError


class UnusableGPU(InfraError):
    """Ray gave the trial a GPU that PyTorch cannot use."""


def trial_device(on_gpu: bool) -> torch.device:
    return torch.device("cuda" if on_gpu and torch.cuda.is_available() else "cpu")
