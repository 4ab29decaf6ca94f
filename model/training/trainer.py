"""Trains one model an epoch at a time, and saves and restores all that it needs to go on."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from model import tensor_file
from model.errors import Diverged, InputError
from model.inference.weights_file import load_matching_weights
from model.method import Method
from model.method_import import method_name
from model.recognition.recogniser import Recogniser, Recognisers
from model.training.cuda_graph import Replay, checked_replay
from model.training.flat_adam import flatten_parameters
from model.training.precision import best_device, training_precision, training_settings
from model.training.step import StepInputs

# Checking and capturing a graph costs about a dozen eager steps.
STEPS_THAT_REPAY_A_GRAPH = 100


class Trainer:
    @training_settings()
    def __init__(
        self,
        config: Method,
        sketches: np.ndarray,
        photos: np.ndarray,
        device: torch.device | None = None,
        perceptual_distance: Callable[[Tensor, Tensor], Tensor] | None = None,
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
        self.recognisers = None
        if recogniser and config.uses_recognisers:
            self.recognisers = Recognisers(recogniser, device, tunable=True)
        inputs = StepInputs(
            (torch.from_numpy(sketches).to(device), torch.from_numpy(photos).to(device)),
            precision or training_precision(device),
            torch.as_tensor(np.arange(len(photos)) if people is None else people, device=device),
            perceptual_distance,
            self.recognisers,
        )
        with self._seeded():
            self.step = config.new_step(inputs)
        self.steps_per_epoch = len(self.step.plan["images"])
        self.replay: Replay | None = None

    @training_settings()
    def train_epoch(self) -> dict[str, float]:
        """Returns the mean of each loss."""
        between = self.step.before_epoch(self.epoch, self.generators)
        self.begin_epoch()
        if self.replay is None:
            steps_left = (self.config.epochs - self.epoch) * self.steps_per_epoch
            repays = self.device.type == "cuda" and steps_left >= STEPS_THAT_REPAY_A_GRAPH
            self.replay = checked_replay(self.step) if repays else self.step
        with self._seeded():
            for _ in range(self.steps_per_epoch):
                self.replay()
        self.epoch += 1
        names = [*self.step.term_names, "generator", "discriminator"]
        means = dict(zip(names, (self.step.loss_sums / self.steps_per_epoch).tolist(), strict=True))
        means |= between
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

    @training_settings()
    def generators(self) -> nn.ModuleDict:
        """A copy to score and export: of the average, where weights are averaged."""
        scored = copy.deepcopy(self.step.generators).requires_grad_(False).eval()
        if self.step.average is not None:
            filled = 1 - (1 - self.step.average_rate) ** (self.epoch * self.steps_per_epoch)
            flatten_parameters(scored).copy_(self.step.average / filled)
        return scored

    @training_settings()
    def start_from(self, weights: Path) -> None:
        """Gives the generators trained weights, before the first epoch."""
        load_matching_weights(self.step.generators, weights)

    def snapshot(self) -> Callable[[], bytes]:
        """Copies the state now. The call it returns encodes the copy, and may run in a thread."""
        state = {
            name: live.to("cpu", copy=True).numpy() for name, live in self.step.state().items()
        }
        header = {"config": self.config.as_dict(), "epoch": self.epoch}
        return lambda: tensor_file.encode("checkpoint", state, **header)

    @training_settings()
    def restore(self, path: Path) -> None:
        saved, header = tensor_file.read("checkpoint", path)
        stored = header["config"]
        if (
            method_name(stored) != self.config.name()
            or self.config.from_dict(stored) != self.config
        ):
            raise InputError(f"{path} is the checkpoint of another configuration")
        for name, live in self.step.state().items():
            # A trial may move between cards with and without bf16; the loss scale finds itself.
            if name in saved or not name.startswith("scaler."):
                live.copy_(torch.from_numpy(saved[name]))
        self.epoch = header["epoch"]

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        """Dropout and the like then resume exactly, and the caller's random state is untouched."""
        seed = int(np.random.SeedSequence([self.config.seed, self.epoch]).generate_state(1)[0])
        on_gpu = self.device.type == "cuda"
        with torch.random.fork_rng([self.device] if on_gpu else []):
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                torch.cuda.manual_seed(seed)
            yield
