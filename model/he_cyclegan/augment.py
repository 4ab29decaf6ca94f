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
    axes = []
    for side, draw in zip(images.shape[:1:-1], draws[:, 3:].unbind(1), strict=True):
        shift = ((draw - 0.5) * side / 4).round() * 2 / side
        axes.append((2 * torch.arange(side, device=images.device) + 1) / side - 1 + shift[:, None])
    grid = torch.stack(torch.broadcast_tensors(axes[0][:, None], axes[1][:, :, None]), -1)
    shifted = F.grid_sample(images, grid, mode="nearest", align_corners=False)
    return shifted.contiguous(memory_format=torch.channels_last)
