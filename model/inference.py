"""Running trained generators."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.errors import Diverged
from model.generator import Generator
from model.pixels import to_pixels, to_signed
from model.precision import full_precision

PIXELS_PER_BATCH = {"cpu": 8 * 64 * 64, "cuda": 32 * 256 * 256}


class AnySize(nn.Module):
    """Pads an image's sides to what the generator takes, and crops the result."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        margins = (0, (width + 7) // 8 * 8 - width, 0, (height + 7) // 8 * 8 - height)
        translated = self.generator(F.pad(images, margins, mode="replicate"))
        return translated.narrow(2, 0, height).narrow(3, 0, width)


def translate_pixels(generator: Generator, pixels: np.ndarray) -> np.ndarray:
    """8 bits in and out, so that scores in memory equal scores of saved files."""
    device = next(generator.parameters()).device
    batch_size = max(1, PIXELS_PER_BATCH[device.type] // (pixels.shape[1] * pixels.shape[2]))
    translated = []
    with full_precision():
        for batch in torch.from_numpy(pixels).split(batch_size):
            images = AnySize(generator)(to_signed(batch.to(device)))
            if not images.isfinite().all():
                raise Diverged("the generator's output is not finite")
            translated.append(to_pixels(images).cpu())
    return torch.cat(translated).contiguous().numpy()
