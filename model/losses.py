"""Equations 1-9, and the optional terms that a study can search."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from model.config import ModelConfig
from model.discriminators import Judges
from model.generator import Generators


class Domain(NamedTuple):
    """All that one step sees of sketches, or of photos."""

    real: Tensor
    fake: Tensor
    reconstructed: Tensor
    kept: Tensor | None  # The real images, passed through the generator of their own domain.


class Critics(NamedTuple):
    """All that a generator's output is held up to, in one domain."""

    judges: Judges
    as_judged: Callable[[Tensor], Tensor]
    perceptual_distance: Callable[[Tensor, Tensor], Tensor] | None
    recogniser: Callable[[Tensor], Tensor] | None


def translate_both_ways(
    generators: Generators, sketches: Tensor, photos: Tensor, colour_identity: bool
) -> tuple[Domain, Domain]:
    """The six generator passes as three. Instance norm is per sample, so batching is exact."""

    def run(generator: torch.nn.Module, *batches: Tensor) -> tuple[Tensor, ...]:
        return generator(*batches).to(sketches.dtype).split(len(sketches))

    def with_own(inputs: Tensor, own: Tensor) -> Tensor:
        return torch.cat([inputs, own]) if colour_identity else inputs

    fake_photos, *kept_photos = run(generators.sketch_to_photo, with_own(sketches, photos))
    fake_sketches, *kept_sketches, cycled_sketches = run(
        generators.photo_to_sketch, with_own(photos, sketches), fake_photos
    )
    (cycled_photos,) = run(generators.sketch_to_photo, fake_sketches)
    return (
        Domain(sketches, fake_sketches, cycled_sketches, next(iter(kept_sketches), None)),
        Domain(photos, fake_photos, cycled_photos, next(iter(kept_photos), None)),
    )


def least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.to(torch.promote_types(scores.dtype, torch.float32)) - target).square().mean()


def loss_weights(config: ModelConfig) -> dict[str, float]:
    """The generators' terms that are in use, with their weights."""
    weights = {  # Eq. 9
        "adversarial": 1.0,
        "edge": config.edge_weight if config.mswed_depth else 0.0,
        "cycle": config.alpha,
        "colour_identity": config.beta,
        "paired_l1": config.paired_l1_weight,
        "perceptual": config.perceptual_weight,
        "cyclic_synthesis": config.cyclic_synthesis_weight,
        "identity_perception": config.identity_weight,
        "reconstruction_adversarial": float(config.judge_reconstructions),
    }
    return {name: weight for name, weight in weights.items() if weight}


def generator_term(name: str, images: Domain, critics: Critics) -> Tensor:
    """One domain's half of a term."""
    judges, as_judged, perceptual_distance, recogniser = critics
    match name:
        case "adversarial":  # Eq. 1-3, the generators' side
            return least_squares(judges.patch(as_judged(images.fake)), 1)
        case "edge" if judges.edge:  # Eq. 4-6, the generators' side
            return least_squares(judges.edge(as_judged(images.fake)), 1)
        case "cycle":  # Eq. 7
            return F.l1_loss(images.reconstructed, images.real)
        case "colour_identity" if images.kept is not None:  # Eq. 8
            return F.l1_loss(images.kept, images.real)
        case "paired_l1":
            return F.l1_loss(images.fake, images.real)
        case "perceptual" if perceptual_distance:
            return perceptual_distance(images.fake, images.real)
        case "cyclic_synthesis":  # With one side detached the fakes chase it, and blur away.
            return F.l1_loss(images.fake, images.reconstructed)
        case "identity_perception" if recogniser:  # Unit vectors, so from 0 to 4 on any backbone.
            return (recogniser(images.fake) - recogniser(images.real)).square().sum(1).mean()
        case "reconstruction_adversarial":
            return least_squares(judges.patch(as_judged(images.reconstructed)), 1)
    raise ValueError(f"the loss term {name} lacks the network that it needs")


def discriminator_loss(
    judges: Judges, real: Tensor, fake: Tensor, *reconstructed: Tensor
) -> Tensor:
    """Eq. 1-2 and 4-5, the discriminators' side, with real and fake in one pass."""
    loss = torch.zeros((), device=real.device)
    for judge, fakes in (judges.patch, (fake, *reconstructed)), (judges.edge, (fake,)):
        if judge is not None:
            real_scores, *fake_scores = judge(torch.cat([real, *fakes])).chunk(1 + len(fakes))
            for scores in fake_scores:
                loss = loss + least_squares(real_scores, 1) + least_squares(scores, 0)
    return loss
