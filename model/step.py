"""One training step (Eq. 10), on tensors that never move and with no word from the host."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from model import losses
from model.augment import augment
from model.config import ModelConfig
from model.discriminators import Discriminators
from model.epoch_plan import PHOTO, SKETCH, EpochPlan, plan_epoch, steps_per_epoch
from model.flat_adam import FlatAdam
from model.generator import Generators
from model.pixels import to_signed
from model.pool import ImagePool
from model.recognition.recogniser import Recognisers


def initialise(network: nn.Module, random: torch.Generator) -> None:
    for name, parameter in network.named_parameters():
        nn.init.normal_(parameter, std=0.0 if name.endswith("bias") else 0.02, generator=random)


class TrainingStep:
    def __init__(
        self,
        config: ModelConfig,
        sketches: Tensor,
        photos: Tensor,
        precision: torch.dtype,
        perceptual_distance: Callable[[Tensor, Tensor], Tensor] | None = None,
        recognisers: Recognisers | None = None,
    ) -> None:
        """`sketches` and `photos` are 8-bit, and lie on the device that is to train."""
        device = sketches.device
        self.config, self.device, self.precision = config, device, precision
        self.pixels, self.perceptual_distance = (sketches, photos), perceptual_distance
        self.recognisers = recognisers
        self.counts = len(sketches), len(photos)

        self.generators, self.discriminators = Generators(config), Discriminators(config)
        self.pools = nn.ModuleList(ImagePool(config.pool_size, config.image_size) for _ in range(2))
        random = torch.Generator().manual_seed(config.seed)
        for network in self.generators, self.discriminators, self.pools:
            initialise(network, random)
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
        self.scaler.scale(torch.zeros((), device=device))  # Allocates its state.
        self.generator_optimizer = FlatAdam(self.generators, self.scaler)
        self.discriminator_optimizer = FlatAdam(self.discriminators, self.scaler)

        # The average starts from zero, like Adam's moments; the trainer corrects for that.
        self.average = None
        if config.average_epochs:
            self.average = torch.zeros_like(self.generator_optimizer.weights)
        self.average_rate = 1 / max(1, config.average_epochs * steps_per_epoch(config, self.counts))

        weights = losses.loss_weights(config)
        self.term_names = list(weights)
        self.term_weights = torch.tensor(list(weights.values()), device=device)
        self.loss_sums = torch.zeros(len(weights) + 2, device=device)
        self.plan = EpochPlan(*(column.to(device) for column in plan_epoch(config, self.counts, 1)))
        self.position = torch.zeros(1, dtype=torch.long, device=device)

    def __call__(self) -> None:
        drawn = self.plan.at(self.position)
        with self._autocast():
            domains, terms = self.generator_terms(drawn)
        generator_loss = (terms * self.term_weights).sum()  # Eq. 9
        self.generator_optimizer.descend(generator_loss)

        with self._autocast():
            discriminator_loss = self.discriminator_loss(drawn, domains)
        self.discriminator_optimizer.descend(discriminator_loss)

        self.scaler.update()
        if self.average is not None:
            self.average.lerp_(self.generator_optimizer.weights, self.average_rate)
        self.loss_sums += torch.cat(
            [terms, generator_loss[None], discriminator_loss[None]]
        ).detach()
        self.position += 1

    def generator_terms(self, drawn: EpochPlan) -> tuple[tuple[losses.Domain, ...], Tensor]:
        sketches, photos = self._batch(drawn, SKETCH), self._batch(drawn, PHOTO)
        colour_identity = "colour_identity" in self.term_names
        domains = losses.translate_both_ways(self.generators, sketches, photos, colour_identity)
        halves = []
        for domain, judges in enumerate((self.discriminators.sketch, self.discriminators.photo)):
            as_judged = functools.partial(self._as_judged, draws=drawn.augmentation[domain, :, 0])
            recogniser = self.recognisers[domain] if self.recognisers else None
            critics = losses.Critics(judges, as_judged, self.perceptual_distance, recogniser)
            terms = [losses.generator_term(n, domains[domain], critics) for n in self.term_names]
            halves.append(torch.stack(terms))
        return domains, halves[SKETCH] + halves[PHOTO]

    def discriminator_loss(self, drawn: EpochPlan, domains: tuple[losses.Domain, ...]) -> Tensor:
        halves = []
        for domain, judges in enumerate((self.discriminators.sketch, self.discriminators.photo)):
            images, draws = domains[domain], drawn.augmentation[domain]
            pool = self.pools[domain]
            fakes = [pool(images.fake.detach(), drawn.pool_slots[domain], drawn.pool_swaps[domain])]
            if self.config.judge_reconstructions:
                fakes.append(images.reconstructed.detach())
            real = self._as_judged(images.real, draws[:, 1])
            fakes = [self._as_judged(fake, draws[:, 2]) for fake in fakes]
            halves.append(losses.discriminator_loss(judges, real, *fakes))
        return halves[SKETCH] + halves[PHOTO]

    def state(self) -> dict[str, Tensor]:
        """The live tensors that carry over from one epoch to the next."""
        state = dict(self.pools.state_dict(prefix="pools."))
        state |= {f"generators_{k}": v for k, v in self.generator_optimizer.state().items()}
        state |= {f"discriminators_{k}": v for k, v in self.discriminator_optimizer.state().items()}
        if self.average is not None:
            state["average"] = self.average
        if self.recognisers and self.config.round_epochs:
            weights = self.recognisers.named_parameters("recognisers")
            state |= {name: parameter.detach() for name, parameter in weights}
        if self.scaler.is_enabled():  # Its state_dict copies, and replays need the tensors.
            assert self.scaler._scale is not None and self.scaler._growth_tracker is not None
            state["scaler.scale"] = self.scaler._scale
            state["scaler.growth"] = self.scaler._growth_tracker
        return state

    def _batch(self, drawn: EpochPlan, domain: int) -> Tensor:
        pixels = self.pixels[domain].index_select(0, drawn.images[domain])
        if self.config.flip:
            pixels = torch.where(
                drawn.mirrored[domain, :, None, None, None], pixels.flip(2), pixels
            )
        return to_signed(pixels)

    def _as_judged(self, images: Tensor, draws: Tensor) -> Tensor:
        return augment(images, draws) if self.config.augment else images

    def _autocast(self) -> torch.autocast:
        reduced = self.precision in (torch.float16, torch.bfloat16)
        # Graph capture forbids the cache of cast weights.
        return torch.autocast(
            self.device.type, self.precision if reduced else None, reduced, cache_enabled=False
        )
