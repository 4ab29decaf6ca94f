"""Running trained generators."""

import numpy as np
import torch
from torch import Tensor, nn

from model.errors import Diverged, InputError
from model.layers.convolutions import padded_to_multiple
from model.pixels import to_pixels, to_signed
from model.training.precision import full_precision

PIXELS_PER_BATCH = {"cpu": 8 * 64 * 64, "cuda": 32 * 256 * 256}


class AnySize(nn.Module):
    """Pads an image's sides to what the generator takes, and crops the result."""

    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, images: Tensor) -> Tensor:
        return padded_to_multiple(self.generator, images, 8)


def generator_for(generators: nn.ModuleDict, direction: str) -> nn.Module:
    if (name := direction.replace("-", "_")) not in generators:
        known = " and ".join(generators).replace("_", "-")
        raise InputError(f"this model translates {known}, and not {direction}")
    return generators[name]


def translate_pixels(generator: nn.Module, pixels: np.ndarray) -> np.ndarray:
    """8 bits in and out, so that scores in memory equal scores of saved files."""
    device = next(generator.parameters(), torch.empty(0)).device
    batch_size = max(1, PIXELS_PER_BATCH[device.type] // (pixels.shape[1] * pixels.shape[2]))
    translated = []
    with full_precision():
        for batch in torch.from_numpy(pixels).split(batch_size):
            images = AnySize(generator)(to_signed(batch.to(device)))
            if not images.isfinite().all():
                raise Diverged("the generator's output is not finite")
            translated.append(to_pixels(images).cpu())
    return torch.cat(translated).contiguous().numpy()
