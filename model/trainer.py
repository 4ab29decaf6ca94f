"""Trains one model an epoch at a time, and saves and restores all that it needs to go on."""

import copy
import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from model import tensor_file
from model.config import ModelConfig
from model.cuda_graph import Replay, checked_replay
from model.epoch_plan import PHOTO, SKETCH, plan_epoch
from model.errors import Diverged, InputError
from model.flat_adam import flatten_parameters
from model.generator import Generators
from model.inference import translate_pixels
from model.precision import best_device, training_precision
from model.recognition.fine_tuning import fine_tune
from model.recognition.recogniser import Recogniser, Recognisers
from model.step import TrainingStep

# Checking and capturing a graph costs about a dozen eager steps.
STEPS_THAT_REPAY_A_GRAPH = 100


class Trainer:
    def __init__(
        self,
        config: ModelConfig,
        sketches: np.ndarray,
        photos: np.ndarray,
        device: torch.device | None = None,
        perceptual_distance: Callable[[Tensor, Tensor], Tensor] | None = None,
        precision: torch.dtype | None = None,
        recogniser: Recogniser | None = None,
        people: np.ndarray | None = None,
    ) -> None:
        """The images are 8-bit (N, size, size, 3). Paired losses need partners at equal indices.

        The identity loss tunes copies of `recogniser`. `people` numbers the person of each pair,
        where some have several.
        """
        device = device or best_device()
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
        self.config, self.epoch = config, 0
        self.people = torch.as_tensor(np.arange(len(photos)) if people is None else people)
        self.recognisers = None
        if recogniser and config.identity_weight:
            self.recognisers = Recognisers(recogniser, device, tunable=True)
        self.step = TrainingStep(
            config,
            torch.from_numpy(sketches).to(device),
            torch.from_numpy(photos).to(device),
            precision or training_precision(device),
            perceptual_distance,
            self.recognisers,
        )
        self.steps_per_epoch = len(self.step.plan.images)
        self.replay: Replay | None = None

    def train_epoch(self) -> dict[str, float]:
        """Returns the mean of each loss."""
        tuning = self.tune_recognisers() if self.epoch in self.config.round_epochs else {}
        self.begin_epoch()
        if self.replay is None:
            steps_left = (self.config.epochs - self.epoch) * self.steps_per_epoch
            repays = self.step.device.type == "cuda" and steps_left >= STEPS_THAT_REPAY_A_GRAPH
            self.replay = checked_replay(self.step) if repays else self.step
        for _ in range(self.steps_per_epoch):
            self.replay()
        self.epoch += 1
        names = [*self.step.term_names, "generator", "discriminator"]
        means = dict(zip(names, (self.step.loss_sums / self.steps_per_epoch).tolist(), strict=True))
        means |= tuning
        if not all(map(math.isfinite, means.values())):
            raise Diverged(f"the losses of epoch {self.epoch} are not finite")
        return means

    def tune_recognisers(self) -> dict[str, float]:
        """One round of mutual optimisation, on the generators' present output."""
        assert self.recognisers
        step, generators, losses = self.step, self.generators(), {}
        people = self.people.to(step.device)
        for name, domain, other, generator in (
            ("sketch", SKETCH, PHOTO, generators.photo_to_sketch),
            ("photo", PHOTO, SKETCH, generators.sketch_to_photo),
        ):
            generated = translate_pixels(generator, step.pixels[other].cpu().numpy())
            images = step.pixels[domain], torch.from_numpy(generated).to(step.device)
            random = np.random.default_rng([self.config.seed, self.epoch, 1 + domain])
            losses[f"{name}_triplet"] = fine_tune(
                self.recognisers[domain], *images, people, self.config, random
            )
        return losses

    def begin_epoch(self) -> None:
        step, config = self.step, self.config
        plan = plan_epoch(config, step.counts, self.epoch + 1)
        for column, drawn in zip(step.plan, plan, strict=True):
            column.copy_(drawn)
        factor = config.rate_factor(self.epoch + 1)
        step.generator_optimizer.rate.fill_(config.generator_lr * factor)
        step.discriminator_optimizer.rate.fill_(config.discriminator_lr * factor)
        step.position.zero_()
        step.loss_sums.zero_()

    def generators(self) -> Generators:
        """The networks to score and export: the averaged ones, where weights are averaged."""
        if self.step.average is None:
            return self.step.generators
        averaged = copy.deepcopy(self.step.generators).requires_grad_(False)
        filled = 1 - (1 - self.step.average_rate) ** (self.epoch * self.steps_per_epoch)
        flatten_parameters(averaged).copy_(self.step.average / filled)
        return averaged

    def snapshot(self) -> Callable[[], bytes]:
        """Copies the state now. The call it returns encodes the copy, and may run in a thread."""
        state = {
            name: live.to("cpu", copy=True).numpy() for name, live in self.step.state().items()
        }
        header = {"config": dataclasses.asdict(self.config), "epoch": self.epoch}
        return lambda: tensor_file.encode("checkpoint", state, **header)

    def restore(self, path: Path) -> None:
        saved, header = tensor_file.read("checkpoint", path)
        if ModelConfig(**header["config"]) != self.config:
            raise InputError(f"{path} is the checkpoint of another configuration")
        for name, live in self.step.state().items():
            # A trial may move between cards with and without bf16; the loss scale finds itself.
            if name in saved or not name.startswith("scaler."):
                live.copy_(torch.from_numpy(saved[name]))
        self.epoch = header["epoch"]
