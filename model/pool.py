"""The pool of past fakes that steadies the discriminators."""

import torch
from torch import Tensor, nn


class ImagePool(nn.Module):
    images: Tensor

    def __init__(self, size: int, image_size: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size + 1, 3, image_size, image_size))

    def forward(self, fakes: Tensor, slots: Tensor, swaps: Tensor) -> Tensor:
        """Stores each fake in its slot, and returns it or, where it swaps, what lay there."""
        shown = []
        for fake, slot, swap in zip(fakes.split(1), slots.split(1), swaps, strict=True):
            shown.append(torch.where(swap, self.images.index_select(0, slot), fake))
            self.images.index_copy_(0, slot, fake)
        return torch.cat(shown).contiguous(memory_format=torch.channels_last)
