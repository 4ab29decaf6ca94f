"""Between 8-bit images (N, height, width, 3) and the networks' (N, 3, height, width) in [-1, 1]."""

import torch
from torch import Tensor


def to_signed(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1


def to_pixels(images: Tensor) -> Tensor:
    return ((images + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)


def pixel_centres(images: Tensor) -> Tensor:
    """The (height, width, 2) grid with which `grid_sample` returns these images as they are."""
    height, width = images.shape[2:]
    across, down = (
        (2 * torch.arange(n, device=images.device) + 1) / n - 1 for n in (width, height)
    )
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)
