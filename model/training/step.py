"""One training step of any method, on tensors that never move and with no word from the host."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from model.method import Method
from model.pixels import to_signed
from model.recognition.recogniser import Recognisers
from model.training.epoch_plan import PHOTO, SKETCH, draw_images, steps_per_epoch
from model.training.flat_adam import FlatAdam

Drawn = dict[str, Tensor]


@dataclass(frozen=True)
class StepInputs:
    pixels: tuple[Tensor, Tensor]
    """The 8-bit sketches and photos, on the device that is to train."""
    precision: torch.dtype
    people: Tensor
    """Numbers the person of each pair."""
    perceptual_distance: Callable[[Tensor, Tensor], Tensor] | None = None
    recognisers: Recognisers | None = None


def initialise(network: nn.Module, random: torch.Generator) -> None:
    """As CycleGAN and Pix2Pix do. Gains, such as a norm's, stay as they were built."""
    for name, parameter in network.named_parameters():
        if name.endswith("bias") or parameter.ndim > 1:
            std = 0.0 if name.endswith("bias") else 0.02
            nn.init.normal_(parameter, std=std, generator=random)


class Step(abc.ABC):
    """Updates the generators, then the discriminators. A method's subclass gives the two losses."""

    def __init__(self, config: Method, inputs: StepInputs) -> None:
        self.config, self.inputs, self.pixels = config, inputs, inputs.pixels
        self.device, self.precision = self.pixels[SKETCH].device, inputs.precision
        self.counts = len(self.pixels[SKETCH]), len(self.pixels[PHOTO])
        device = self.device

        self.generators, self.discriminators = config.generators(), config.discriminators()
        random = torch.Generator().manual_seed(config.seed)
        for network in self.generators, self.discriminators:
            initialise(network, random)
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.scaler = torch.GradScaler(device.type, enabled=self.precision == torch.float16)
        self.scaler.scale(torch.zeros((), device=device))  # Allocates its state.
        self.generator_optimizer = FlatAdam(self.generators, self.scaler)
        self.discriminator_optimizer = FlatAdam(self.discriminators, self.scaler)

        # The average starts from zero, like Adam's moments; the trainer corrects for that.
        self.average = None
        if config.average_epochs:
            self.average = torch.zeros_like(self.generator_optimizer.weights)
        self.average_rate = 1 / max(1, config.average_epochs * steps_per_epoch(config, self.counts))

        weights = {name: weight for name, weight in config.loss_weights().items() if weight}
        self.term_names = list(weights)
        self.term_weights = torch.tensor(list(map(float, weights.values())), device=device)
        self.loss_sums = torch.zeros(len(weights) + 2, device=device)
        self.plan = {name: column.to(device) for name, column in self.plan_epoch(1).items()}
        self.position = torch.zeros(1, dtype=torch.long, device=device)

    def __call__(self) -> None:
        drawn = self.drawn()
        with self._autocast():
            generated, terms = self.generator_terms(*self.batch(drawn), drawn)
        generator_loss = (terms * self.term_weights).sum()
        self.generator_optimizer.descend(generator_loss)

        with self._autocast():
            discriminator_loss = self.discriminator_loss(generated, drawn)
        self.discriminator_optimizer.descend(discriminator_loss)

        self.scaler.update()
        if self.average is not None:
            self.average.lerp_(self.generator_optimizer.weights, self.average_rate)
        self.loss_sums += torch.cat(
            [terms, generator_loss[None], discriminator_loss[None]]
        ).detach()
        self.position += 1

    @abc.abstractmethod
    def generator_terms(self, sketches: Tensor, photos: Tensor, drawn: Drawn) -> tuple[Any, Tensor]:
        """Whatever `discriminator_loss` needs, and the unweighted value of each of `term_names`."""

    @abc.abstractmethod
    def discriminator_loss(self, generated: Any, drawn: Drawn) -> Tensor: ...

    def draw(self, random: np.random.Generator, epoch: int) -> dict[str, np.ndarray]:
        """The epoch's random choices, with a row for each step, which gets it as `drawn`."""
        return draw_images(self.config, self.counts, random)

    def before_epoch(self, done: int, scored: Callable[[], nn.ModuleDict]) -> dict[str, float]:
        """Work between epochs, which may use the generators as scored. Returns losses to log."""
        return {}

    def state(self) -> dict[str, Tensor]:
        """The live tensors that carry over from one epoch to the next."""
        state = {f"generators_{k}": v for k, v in self.generator_optimizer.state().items()}
        state |= {f"discriminators_{k}": v for k, v in self.discriminator_optimizer.state().items()}
        for side in "generators", "discriminators":  # Such as a batch norm's running means.
            stored = getattr(self, side).state_dict(prefix=f"{side}.")
            state |= {k: v for k, v in getattr(self, side).named_buffers(side) if k in stored}
        if self.average is not None:
            state["average"] = self.average
        if self.scaler.is_enabled():  # Its state_dict copies, and replays need the tensors.
            assert self.scaler._scale is not None and self.scaler._growth_tracker is not None
            state["scaler.scale"] = self.scaler._scale
            state["scaler.growth"] = self.scaler._growth_tracker
        return state

    def plan_epoch(self, epoch: int) -> Drawn:
        drawn = self.draw(np.random.default_rng([self.config.seed, epoch]), epoch)
        return {name: torch.from_numpy(column) for name, column in drawn.items()}

    def drawn(self) -> Drawn:
        """This step's row of the plan."""
        return {name: rows.index_select(0, self.position)[0] for name, rows in self.plan.items()}

    def batch(self, drawn: Drawn) -> tuple[Tensor, Tensor]:
        def of(domain: int) -> Tensor:
            pixels = self.pixels[domain].index_select(0, drawn["images"][domain])
            if self.config.flip:
                mirrored = drawn["mirrored"][domain, :, None, None, None]
                pixels = torch.where(mirrored, pixels.flip(2), pixels)
            return to_signed(pixels)

        return of(SKETCH), of(PHOTO)

    def _autocast(self) -> torch.autocast:
        reduced = self.precision in (torch.float16, torch.bfloat16)
        # Graph capture forbids the cache of cast weights.
        return torch.autocast(
            self.device.type, self.precision if reduced else None, reduced, cache_enabled=False
        )
