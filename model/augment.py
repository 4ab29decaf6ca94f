"""Differentiable augmentation of what the discriminators see (Zhao et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor

DRAWS_PER_IMAGE = 5


def augment(images: Tensor, draws: Tensor) -> Tensor:
    """Brightness, saturation, contrast and a shift of up to an eighth, from draws in [0, 1)."""
    brightness, saturation, contrast = draws[:, :3, None, None, None].unbind(1)
    images = images + (brightness - 0.5)
    images = torch.lerp(images.mean(1, keepdim=True), images, 2 * saturation)
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, contrast + 0.5)
    size = images.shape[-1]
    centres = (2 * torch.arange(size, device=images.device) + 1) / size - 1
    shifts = ((draws[:, 3:] - 0.5) * size / 4).round() * 2 / size
    grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1) + shifts[:, None, None]
    shifted = F.grid_sample(images, grid, mode="nearest", align_corners=False)
    return shifted.contiguous(memory_format=torch.channels_last)
