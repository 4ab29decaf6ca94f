"""Equations 1-9, and the optional terms that a study can search."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.he_cyclegan.discriminators import Discriminators
from model.he_cyclegan.generator import Generator
from model.training import concurrency
from model.training.batching import each_through, mixes_samples
from model.training.perceptual import perceptual_distance

# With these alone the cycle is left out. A user's own term may read anything, so it never is.
TERMS_WITHOUT_A_CYCLE = frozenset(
    (
        "adversarial",
        "edge",
        "projected",
        "colour_identity",
        "paired_l1",
        "perceptual",
        "identity_perception",
    )
)
# These judge a domain's reconstruction, which ends the cycle that made the other domain's fake.
TERMS_OF_A_RECONSTRUCTION = frozenset(("cycle", "reconstruction_adversarial", "long_cycle"))


class Domain(NamedTuple):
    """All that one step sees of sketches, or of photos."""

    real: Tensor
    fake: Tensor
    reconstructed: Tensor | None
    kept: Tensor | None  # The real images, passed through the generator of their own domain.
    reconstructed_twice: Tensor | None = None
    real_features: Sequence[Tensor] = ()
    fake_features: Sequence[Tensor] = ()


class Critics(NamedTuple):
    """All that a generator's output is held up to, in one domain."""

    discriminators: Discriminators
    augmented: Callable[[Tensor], Tensor]
    recogniser: Callable[[Tensor], Tensor] | None


def translate_both_ways(
    generators: nn.ModuleDict,
    sketches: Tensor,
    photos: Tensor,
    terms: Collection[str],
    given_sketches: Tensor,
) -> tuple[Domain, Domain]:
    """The six generator passes as three, or as two for each cycle where those run side by side.

    Instance norm is per sample, so batching is exact.
    `given_sketches` are translated in place of `sketches`, which stay the target.
    """
    to_photo, to_sketch = generators["sketch_to_photo"], generators["photo_to_sketch"]

    def run(generator: nn.Module, *batches: Tensor) -> tuple[Tensor, ...]:
        # A user's own generator takes a single batch.
        if type(generator).forward is Generator.forward and not mixes_samples(generator):
            return generator(*batches).to(sketches.dtype).split(len(sketches))
        apart = torch.cat(batches).split(len(sketches))
        return tuple(images.to(sketches.dtype) for images in each_through(generator, apart))

    def with_own(inputs: Tensor, own: Tensor) -> Tensor:
        return torch.cat([inputs, own]) if "colour_identity" in terms else inputs

    def run_both(*passes: tuple[nn.Module, Tensor]) -> list[tuple[Tensor, ...]]:
        return concurrency.side_by_side(lambda given: run(*given), passes)

    there, back = (
        (to_photo, with_own(given_sketches, photos)),
        (to_sketch, with_own(photos, sketches)),
    )
    cycled: Sequence[Tensor | None] = None, None
    twice: Sequence[Tensor | None] = None, None
    if TERMS_WITHOUT_A_CYCLE.issuperset(terms):
        (fake_photos, *kept_photos), (fake_sketches, *kept_sketches) = run_both(there, back)
    else:
        if concurrency.is_on():
            (fake_photos, *kept_photos), (fake_sketches, *kept_sketches) = run_both(there, back)
            (cycled_photos,), (cycled_sketches,) = run_both(
                (to_photo, fake_sketches), (to_sketch, fake_photos)
            )
        else:
            fake_photos, *kept_photos = run(*there)
            fake_sketches, *kept_sketches, cycled_sketches = run(*back, fake_photos)
            (cycled_photos,) = run(to_photo, fake_sketches)
        cycled = cycled_sketches, cycled_photos
        if "long_cycle" in terms:
            twice = [
                *run(to_sketch, *run(to_photo, cycled_sketches)),
                *run(to_photo, *run(to_sketch, cycled_photos)),
            ]
    return (
        Domain(sketches, fake_sketches, cycled[0], next(iter(kept_sketches), None), twice[0]),
        Domain(photos, fake_photos, cycled[1], next(iter(kept_photos), None), twice[1]),
    )


def with_features(
    domains: Sequence[Domain], features: Callable[[Tensor], Sequence[Tensor]]
) -> list[Domain]:
    """All domains in one pass. The real images have their own, which needs no gradient."""

    def of_each(batches: list[Tensor]) -> list[tuple[Tensor, ...]]:
        stages = features(torch.cat(batches))
        return list(zip(*(stage.chunk(len(batches)) for stage in stages), strict=True))

    both = [images.real for images in domains], [images.fake for images in domains]
    return [
        images._replace(real_features=real, fake_features=fake)
        for images, real, fake in zip(domains, *concurrency.on_streams(of_each, both), strict=True)
    ]


def least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.to(torch.promote_types(scores.dtype, torch.float32)) - target).square().mean()


def generator_term(name: str, images: Domain, critics: Critics) -> Tensor:
    """One domain's half of a term."""
    discriminators, augmented, recogniser = critics
    match name:
        case "adversarial":  # Eq. 1-3, the generators' side
            return least_squares(discriminators.patch(augmented(images.fake)), 1)
        case "edge" if discriminators.edge:  # Eq. 4-6, the generators' side
            return least_squares(discriminators.edge(augmented(images.fake)), 1)
        case "cycle" if images.reconstructed is not None:  # Eq. 7
            return F.l1_loss(images.reconstructed, images.real)
        case "colour_identity" if images.kept is not None:  # Eq. 8
            return F.l1_loss(images.kept, images.real)
        case "paired_l1":
            return F.l1_loss(images.fake, images.real)
        case "perceptual" if images.fake_features:
            return perceptual_distance(images.fake_features, images.real_features)
        case "projected" if discriminators.projected and images.fake_features:
            stages = discriminators.projected(images.fake_features)
            return torch.stack([least_squares(scores, 1) for scores in stages]).sum()
        case "cyclic_synthesis" if images.reconstructed is not None:
            # With one side detached the fakes chase it, and blur away.
            return F.l1_loss(images.fake, images.reconstructed)
        case "identity_perception" if recogniser:  # Unit vectors, so from 0 to 4 on any backbone.
            return (recogniser(images.fake) - recogniser(images.real)).square().sum(1).mean()
        case "reconstruction_adversarial" if images.reconstructed is not None:
            return least_squares(discriminators.patch(augmented(images.reconstructed)), 1)
        case "long_cycle" if images.reconstructed_twice is not None:
            return F.l1_loss(images.reconstructed_twice, images.real)
    raise ValueError(f"the loss term {name} is unknown, or lacks the network that it needs")


def discriminator_loss(
    discriminators: Discriminators, real: Tensor, fake: Tensor, *reconstructed: Tensor
) -> Tensor:
    """Eq. 1-2 and 4-5, the discriminators' side, with real and fake in one pass."""
    passes: list[tuple[nn.Module, Sequence[Tensor]]] = [
        (discriminators.patch, (real, fake, *reconstructed))
    ]
    if discriminators.edge:
        passes.append((discriminators.edge, (real, fake)))
    loss = torch.zeros((), device=real.device)
    for real_scores, *fake_scores in concurrency.on_streams(lambda p: each_through(*p), passes):
        for scores in fake_scores:
            loss = loss + least_squares(real_scores, 1) + least_squares(scores, 0)
    return loss


def projected_discriminator_loss(discriminator: nn.Module, images: Domain) -> Tensor:
    """On this step's fake, whose features are at hand, and not on one from the pool."""
    stages = zip(images.real_features, images.fake_features, strict=True)
    scores = discriminator([torch.cat([real, fake.detach()]) for real, fake in stages])
    halves = (both.chunk(2) for both in scores)
    return torch.stack(
        [least_squares(real, 1) + least_squares(fake, 0) for real, fake in halves]
    ).sum()
