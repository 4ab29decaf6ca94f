"""Pix2Pix's step. The equations are those of its paper."""

from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from model.pixels import pixel_centres
from model.training.batching import each_through
from model.training.step import Drawn, Step

if TYPE_CHECKING:
    from model.pix2pix.method import Pix2Pix


def cross_entropy(scores: Tensor, is_real: bool) -> Tensor:
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    return F.softplus(-scores if is_real else scores).mean()


def jittered(images: Tensor, draws: Tensor, share: float) -> Tensor:
    """Enlarges each image by `share`, and crops it where its two draws in [0, 1) say."""
    scale = 1 / (1 + share)
    grid = scale * pixel_centres(images) + ((2 * draws - 1) * (1 - scale))[:, None, None]
    cropped = F.grid_sample(images, grid.to(images.dtype), "bilinear", "border", False)
    return cropped.contiguous(memory_format=torch.channels_last)


class ConditionalStep(Step):
    config: "Pix2Pix"

    def generator_terms(
        self, sketches: Tensor, photos: Tensor, drawn: Drawn
    ) -> tuple[tuple[Tensor, Tensor], Tensor]:
        config = self.config
        source, target = (sketches, photos)[:: 1 if config.direction == "sketch-to-photo" else -1]
        if config.jitter:
            source, target = (jittered(x, drawn["crops"], config.jitter) for x in (source, target))
        (generator,) = self.generators.values()
        fake = generator(source).to(source.dtype)
        real_pair, fake_pair = torch.cat([source, target], 1), torch.cat([source, fake], 1)
        terms = {
            "adversarial": cross_entropy(self.discriminators(fake_pair), True),  # Eq. 1
            "l1": F.l1_loss(fake, target),  # Eq. 3
        }
        return (real_pair, fake_pair.detach()), torch.stack([terms[n] for n in self.term_names])

    def discriminator_loss(self, generated: tuple[Tensor, Tensor], drawn: Drawn) -> Tensor:
        """Eq. 1, halved as in the paper so that the discriminator learns more slowly."""
        on_real, on_fake = each_through(self.discriminators, generated)
        return (cross_entropy(on_real, True) + cross_entropy(on_fake, False)) / 2

    def draw(self, random: np.random.Generator, epoch: int) -> dict[str, np.ndarray]:
        drawn = super().draw(random, epoch)
        steps, _, batch = drawn["images"].shape
        return drawn | {"crops": random.random((steps, batch, 2), dtype=np.float32)}
