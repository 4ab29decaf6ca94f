"""Trains one model an epoch at a time, and saves and restores all that it needs to go on."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from model.errors import Diverged
from model.inference.weights_file import load_matching_weights
from model.method import Method
from model.recognition.recogniser import Recogniser, Recognisers
from model.training import checkpoint, concurrency
from model.training.cuda_graph import Replay
from model.training.flat_adam import flatten_parameters
from model.training.precision import best_device, training_precision, training_settings
from model.training.randomness import seeded
from model.training.start_up_check import StartUpCheck
from model.training.step import StepInputs

# The check takes about as many steps, so a shorter training stays plain and eager.
STEPS_THAT_REPAY_THE_CHECK = 100
START_UP_CHECK = StartUpCheck()  # It remembers what it found, for later trials in this process.


class Trainer:
    def __init__(
        self,
        config: Method,
        sketches: np.ndarray,
        photos: np.ndarray,
        device: torch.device | None = None,
        perceptual_features: Callable[[Tensor], list[Tensor]] | None = None,
        precision: torch.dtype | None = None,
        recogniser: Recogniser | None = None,
        people: np.ndarray | None = None,
    ) -> None:
        """The images are 8-bit (N, height, width, 3). Paired losses need partners at equal indices.

        An identity loss tunes copies of `recogniser`. `people` numbers the person of each pair,
        where some have several.
        """
        self.device = device = device or best_device()
        self.config, self.epoch = config, 0
        self.precision = precision or training_precision(device)
        self.recognisers = None
        with self._own_settings():
            if recogniser and config.uses_recognisers:
                self.recognisers = Recognisers(recogniser, device, tunable=True)
            people = np.arange(len(photos)) if people is None else people
            inputs = StepInputs(
                (torch.from_numpy(sketches).to(device), torch.from_numpy(photos).to(device)),
                self.precision,
                torch.as_tensor(people, device=device),
                perceptual_features,
                self.recognisers,
            )
            self.step = config.new_step(inputs)
        self.steps_per_epoch = len(self.step.plan["images"])
        self.check = START_UP_CHECK if device.type == "cuda" else None
        self.replay: Replay | None = None

    def train_epoch(self) -> dict[str, float]:
        """Returns the mean of each loss."""
        with self._own_settings():
            between = self.step.before_epoch(self.epoch, self.generators)
            self.begin_epoch()
            self.replay = self.replay or self._fastest_replay()
            on_threads = self.step.is_concurrent and self.device.type == "cpu"
            with concurrency.two_threads() if on_threads else contextlib.nullcontext():
                for _ in range(self.steps_per_epoch):
                    self.replay()
        self.epoch += 1
        losses = (self.step.loss_sums / self.steps_per_epoch).tolist()
        means = dict(zip(self.step.loss_names, losses, strict=True)) | between
        if not all(map(math.isfinite, means.values())):
            raise Diverged(f"the losses of epoch {self.epoch} are not finite")
        return means

    def begin_epoch(self) -> None:
        step, config = self.step, self.config
        for name, drawn in step.plan_epoch(self.epoch + 1).items():
            step.plan[name].copy_(drawn)
        factor = config.rate_factor(self.epoch + 1)
        step.generator_optimizer.rate.fill_(config.generator_lr * factor)
        step.discriminator_optimizer.rate.fill_(config.discriminator_lr * factor)
        step.position.zero_()
        step.loss_sums.zero_()

    def generators(self) -> nn.ModuleDict:
        """A copy to score and export: of the average, where weights are averaged."""
        with training_settings(self.precision):
            scored = copy.deepcopy(self.step.generators)
            if self.step.average is not None and self.epoch:
                filled = 1 - (1 - self.step.average_rate) ** (self.epoch * self.steps_per_epoch)
                flatten_parameters(scored).copy_(self.step.average / filled)
        return scored.requires_grad_(False).eval()

    def start_from(self, weights: Path) -> None:
        """Gives the generators trained weights, before the first epoch."""
        load_matching_weights(self.step.generators, weights)

    def snapshot(self) -> Callable[[], bytes]:
        """Copies the state now. The call it returns encodes the copy, and may run in a thread."""
        return checkpoint.snapshot(self.step, self.epoch)

    def restore(self, path: Path) -> None:
        self.epoch = checkpoint.restore(self.step, path)

    def _fastest_replay(self) -> Replay:
        steps_left = (self.config.epochs - self.epoch) * self.steps_per_epoch
        if self.check and steps_left >= STEPS_THAT_REPAY_THE_CHECK:
            return self.check.fastest_replay(self.step)
        return self.step

    @contextlib.contextmanager
    def _own_settings(self) -> Iterator[None]:
        """Each epoch has its own seed, so that dropout and the like resume exactly."""
        seed = int(np.random.SeedSequence([self.config.seed, self.epoch]).generate_state(1)[0])
        with training_settings(self.precision), seeded(seed, self.device):
            yield
