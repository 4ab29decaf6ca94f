"""The pool of past fakes that steadies the discriminators."""

import numpy as np
import torch
from torch import Tensor, nn

from model.size import Size, width_and_height


def draw_slots(
    size: int, shape: tuple[int, ...], epoch: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Where each fake of an epoch is stored, and whether it swaps with what lay there.

    The pool fills in order. After that half the fakes trade places with a stored one, and the
    others are written to a spare slot past the end.
    """
    steps, _, batch = shape
    fakes_so_far = ((epoch - 1) * steps * batch + np.arange(steps * batch)).reshape(steps, 1, batch)
    filling = fakes_so_far < size
    swaps = (random.random(shape) < 0.5) & ~filling & (size > 0)
    traded = random.integers(max(size, 1), size=shape)
    return np.where(filling, fakes_so_far, np.where(swaps, traded, size)), swaps


class ImagePool(nn.Module):
    images: Tensor

    def __init__(self, size: int, image_size: Size) -> None:
        super().__init__()
        width, height = width_and_height(image_size)
        self.register_buffer("images", torch.zeros(size + 1, 3, height, width))

    def forward(self, fakes: Tensor, slots: Tensor, swaps: Tensor) -> Tensor:
        """Stores each fake in its slot, and returns it or, where it swaps, what lay there."""
        shown = []
        for fake, slot, swap in zip(fakes.split(1), slots.split(1), swaps, strict=True):
            shown.append(torch.where(swap, self.images.index_select(0, slot), fake))
            self.images.index_copy_(0, slot, fake)
        return torch.cat(shown).contiguous(memory_format=torch.channels_last)
