"""HE-CycleGAN's step (Eq. 10), and Identity-Aware CycleGAN's rounds between epochs."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from model.he_cyclegan import losses, variation
from model.he_cyclegan.augment import DRAWS_PER_IMAGE, augment
from model.he_cyclegan.pool import ImagePool, draw_slots
from model.inference.translation import translate_pixels
from model.method import DEFAULT_METHOD
from model.recognition.fine_tuning import fine_tune
from model.training import concurrency
from model.training.epoch_plan import PHOTO, SKETCH
from model.training.step import Drawn, Loss, Step, StepInputs

if TYPE_CHECKING:
    from model.he_cyclegan.method import HECycleGAN

Domains = Sequence[losses.Domain]


class CycleStep(Step):
    config: "HECycleGAN"

    def __init__(self, config: "HECycleGAN", inputs: StepInputs) -> None:
        super().__init__(config, inputs)
        self.pools = nn.ModuleList(ImagePool(config.pool_size, config.image_size) for _ in range(2))
        self.pools.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A subclass may draw random numbers or keep statistics, and CSGAN's term joins the cycles.
        self.is_concurrent = config.name() == DEFAULT_METHOD and not config.cyclic_synthesis_weight

    def generator_terms(
        self, sketches: Tensor, photos: Tensor, drawn: Drawn
    ) -> tuple[Domains, Loss]:
        config = self.config
        if config.shift:
            sketches, photos = (
                variation.moved(x, drawn["moves"], config.shift) for x in (sketches, photos)
            )
        given = (
            variation.restyled(sketches, drawn["styles"], config.restyle)
            if config.restyle
            else sketches
        )
        domains: Domains = losses.translate_both_ways(
            self.generators, sketches, photos, self.term_names, given
        )
        if config.uses_perceptual_features and (features := self.inputs.perceptual_features):
            groups = [[images] for images in domains] if concurrency.is_on() else [domains]
            described = concurrency.side_by_side(
                lambda group: losses.with_features(group, features), groups
            )
            domains = [images for group in described for images in group]

        def term(domain: int, name: str) -> Tensor:
            if by_cycle and name in losses.TERMS_OF_A_RECONSTRUCTION:
                domain = SKETCH + PHOTO - domain
            critics = losses.Critics(
                self._discriminators(domain),
                functools.partial(self._augmented, draws=drawn["augmentation"][domain, :, 0]),
                self.inputs.recognisers[domain] if self.inputs.recognisers else None,
            )
            return config.loss_term(name, domains[domain], critics)

        def half(domain: int) -> Tensor:
            return torch.stack(
                concurrency.on_streams(functools.partial(term, domain), self.term_names)
            )

        by_cycle = concurrency.is_on()
        return domains, _of_both_domains(half)

    def discriminator_loss(self, generated: Domains, drawn: Drawn) -> Loss:
        def half(domain: int) -> Tensor:
            discriminators = self._discriminators(domain)
            images, draws = generated[domain], drawn["augmentation"][domain]
            slots, swaps = drawn["pool_slots"][domain], drawn["pool_swaps"][domain]
            fakes = [self.pools[domain](images.fake.detach(), slots, swaps)]
            if self.config.judge_reconstructions and images.reconstructed is not None:
                fakes.append(images.reconstructed.detach())
            real = self._augmented(images.real, draws[:, 1])
            fakes = [self._augmented(fake, draws[:, 2]) for fake in fakes]
            loss = losses.discriminator_loss(discriminators, real, *fakes)
            if projected := discriminators.projected:
                loss += losses.projected_discriminator_loss(projected, images)
            return loss

        return _of_both_domains(half)

    def draw(self, random: np.random.Generator, epoch: int) -> dict[str, np.ndarray]:
        drawn = super().draw(random, epoch)
        shape = drawn["images"].shape
        slots, swaps = draw_slots(self.config.pool_size, shape, epoch, random)
        # For the fake that the generator is scored on, the real image, and the pooled fake.
        augmentation = random.random((*shape, 3, DRAWS_PER_IMAGE), dtype=np.float32)
        drawn |= {"pool_slots": slots, "pool_swaps": swaps, "augmentation": augmentation}
        steps, _, batch = shape
        for name, count in ("moves", variation.MOVE_DRAWS), ("styles", variation.RESTYLE_DRAWS):
            drawn[name] = random.random((steps, batch, count), dtype=np.float32)
        return drawn

    def before_epoch(self, done: int, scored: Callable[[], nn.ModuleDict]) -> dict[str, float]:
        """A round of mutual optimisation, on the generators' present output."""
        config, recognisers = self.config, self.inputs.recognisers
        if done not in config.round_epochs:
            return {}
        assert recognisers
        generators, triplet_losses = scored(), {}
        for name, domain, other, generator in (
            ("sketch", SKETCH, PHOTO, generators["photo_to_sketch"]),
            ("photo", PHOTO, SKETCH, generators["sketch_to_photo"]),
        ):
            generated = translate_pixels(generator, self.pixels[other].cpu().numpy())
            triplet_losses[f"{name}_triplet"] = fine_tune(
                recognisers[domain],
                self.pixels[domain],
                torch.from_numpy(generated).to(self.device),
                self.inputs.people,
                np.random.default_rng([config.seed, done, 1 + domain]),
                config.recogniser_steps,
                config.recogniser_lr,
                config.flip,
            )
        return triplet_losses

    def state(self) -> dict[str, Tensor]:
        state = super().state() | self.pools.state_dict(prefix="pools.")
        if self.inputs.recognisers and self.config.round_epochs:
            weights = self.inputs.recognisers.named_parameters("recognisers")
            state |= {name: parameter.detach() for name, parameter in weights}
        return state

    def _discriminators(self, domain: int) -> Any:
        return self.discriminators.sketch if domain == SKETCH else self.discriminators.photo

    def _augmented(self, images: Tensor, draws: Tensor) -> Tensor:
        return augment(images, draws) if self.config.augment else images


def _of_both_domains(half: Callable[[int], Tensor]) -> Loss:
    """In turn, the halves share their passes, and so one backward pass."""
    halves = concurrency.side_by_side(half, (SKETCH, PHOTO))
    return halves if concurrency.is_on() else halves[SKETCH] + halves[PHOTO]
