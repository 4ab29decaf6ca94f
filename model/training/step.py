"""One training step of any method, on tensors that never move and with no word from the host."""

import abc
import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from model.layers import norm
from model.method import Method
from model.pixels import to_signed
from model.recognition.recogniser import Recognisers
from model.training import concurrency
from model.training.epoch_plan import PHOTO, SKETCH, draw_images, steps_per_epoch
from model.training.fast_path import PLAIN
from model.training.flat_adam import FlatAdam, trained_parameters
from model.training.loss_scale import LossScale
from model.training.working_weights import Weights, WorkingWeights, call_with

Drawn = dict[str, Tensor]
Loss = Tensor | list[Tensor]
"""A list holds parts that add up to it, and whose graphs share only the weights."""


@dataclass(frozen=True)
class StepInputs:
    pixels: tuple[Tensor, Tensor]
    """The 8-bit sketches and photos, on the device that is to train."""
    precision: torch.dtype
    people: Tensor
    """Numbers the person of each pair."""
    perceptual_features: Callable[[Tensor], list[Tensor]] | None = None
    recognisers: Recognisers | None = None


def initialise(network: nn.Module, random: torch.Generator) -> None:
    """As CycleGAN and Pix2Pix do. A norm's gains and frozen layers stay as they were built."""
    for name, parameter in trained_parameters(network).items():
        if name.endswith("bias") or parameter.ndim > 1:
            std = 0.0 if name.endswith("bias") else 0.02
            nn.init.normal_(parameter, std=std, generator=random)


class Step(abc.ABC):
    """Updates the generators, then the discriminators. A method's subclass gives the two losses."""

    is_concurrent = False
    """Whether its parts may run at once, also the discriminators' beside the generators'."""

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
        self.loss_scale = LossScale(device) if self.precision == torch.float16 else None
        self.generator_optimizer = FlatAdam(self.generators, self.loss_scale)
        self.discriminator_optimizer = FlatAdam(self.discriminators, self.loss_scale)
        self.optimizers = self.generator_optimizer, self.discriminator_optimizer
        self.working_weights = (
            WorkingWeights(self.generators, self.generator_optimizer.weights),
            WorkingWeights(self.discriminators, self.discriminator_optimizer.weights),
        )
        self.fast_path = PLAIN

        # The average starts from zero, like Adam's moments; the trainer corrects for that.
        self.average = None
        if config.average_epochs:
            self.average = torch.zeros_like(self.generator_optimizer.weights)
        self.average_rate = 1 / max(1, config.average_epochs * steps_per_epoch(config, self.counts))

        weights = {name: weight for name, weight in config.loss_weights().items() if weight}
        self.term_names = list(weights)
        self.loss_names = [*weights, "generator", "discriminator"]
        self.term_weights = torch.tensor(list(map(float, weights.values())), device=device)
        self.loss_sums = torch.zeros(len(self.loss_names), device=device)
        self.plan = {name: column.to(device) for name, column in self.plan_epoch(1).items()}
        self.position = torch.zeros(1, dtype=torch.long, device=device)

    def __call__(self) -> None:
        on_streams = self.fast_path.streams and self.is_concurrent and self.device.type == "cuda"
        with concurrency.several_streams() if on_streams else contextlib.nullcontext():
            self._take()

    def _take(self) -> None:
        drawn, (generators, discriminators) = self.drawn(), self._weights()

        with self._forward_pass():
            run = functools.partial(self.generator_terms, *self.batch(drawn), drawn)
            run = functools.partial(call_with, self.generators, generators, run)
            generated, terms = call_with(self.discriminators, discriminators, run)

        def train_generators() -> Tensor:
            losses = [(part * self.term_weights).sum() for part in _parts(terms)]
            self.generator_optimizer.differentiate(losses, generators.leaves)
            self.generator_optimizer.update()
            return _total(losses)

        def judge() -> Tensor:
            with self._forward_pass():
                run = functools.partial(self.discriminator_loss, generated, drawn)
                losses = _parts(call_with(self.discriminators, discriminators, run))
            self.discriminator_optimizer.differentiate(losses, discriminators.leaves)
            return _total(losses)

        totals = concurrency.on_streams(operator.call, (train_generators, judge))
        self.discriminator_optimizer.update()  # The generators' backward pass reads these weights.

        if self.loss_scale:
            self.loss_scale.update(torch.logical_or(*(o.overflowed for o in self.optimizers)))
        if self.average is not None:
            self.average.lerp_(self.generator_optimizer.weights, self.average_rate)
        self.loss_sums += torch.cat([_total(terms), torch.stack(totals)])
        self.position += 1

    @abc.abstractmethod
    def generator_terms(self, sketches: Tensor, photos: Tensor, drawn: Drawn) -> tuple[Any, Loss]:
        """Whatever `discriminator_loss` needs, and the unweighted value of each of `term_names`."""

    @abc.abstractmethod
    def discriminator_loss(self, generated: Any, drawn: Drawn) -> Loss: ...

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
        return state | (self.loss_scale.state() if self.loss_scale else {})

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

    def _weights(self) -> list[Weights]:
        if self.fast_path.working_weights:
            return [working.refreshed(self.precision) for working in self.working_weights]
        return [Weights(optimizer.parameters, {}) for optimizer in self.optimizers]

    @contextlib.contextmanager
    def _forward_pass(self) -> Iterator[None]:
        reduced = self.precision in (torch.float16, torch.bfloat16)
        # Graph capture forbids the cache of cast weights.
        autocast = torch.autocast(
            self.device.type, self.precision if reduced else None, reduced, cache_enabled=False
        )
        with autocast, norm.using(self.fast_path.kernels()):
            yield


def _parts(loss: Loss) -> list[Tensor]:
    return loss if isinstance(loss, list) else [loss]


def _total(loss: Loss) -> Tensor:
    return functools.reduce(torch.add, (part.detach() for part in _parts(loss)))
