"""A trial under someone's own Tuner, where Tune keeps the checkpoints and makes the decisions."""

import dataclasses
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import ray
from ray import tune

from model.errors import Diverged
from model.inference.exports import WEIGHTS_FILE
from model.method import Method
from trainables.inputs import StudyInputs
from trainables.messages import RecordedBest
from trainables.objectives import as_loss
from trainables.training import Training, free_the_card
from trainables.workbench import workbench_for

CHECKPOINT_FILE, PROGRESS_FILE = "checkpoint.safetensors", "progress.json"


class TuneTrainable(tune.Trainable):
    """`hpo.trainable` makes a subclass that holds one study's inputs."""

    inputs: ClassVar[StudyInputs]
    score_every: ClassVar[int]
    cpus: ClassVar[float]
    gpus: ClassVar[float | str]
    configure: ClassVar[Callable[[dict[str, Any]], Method]]

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        gpus = float("GPU" in ray.cluster_resources()) if cls.gpus == "auto" else float(cls.gpus)
        return tune.PlacementGroupFactory([{"CPU": cls.cpus, "GPU": gpus}])

    def setup(self, config: dict[str, Any]) -> None:
        self.last_result: dict[str, Any] = {}
        self.training: Training | None = None
        self.best_scores: dict[str, float] = {}
        self.has_diverged, self.last_checkpoint = False, time.monotonic()

    def step(self) -> dict[str, Any]:
        """Trains up to the next scored epoch, since Tune wants its metric in every result."""
        if not self.last_result.get("done"):  # It may have been restored at its end.
            self.last_result = self._next_result(self._training())
        return self.last_result

    def _next_result(self, training: Training) -> dict[str, Any]:
        epochs, objective = training.config.epochs, self.inputs.objective
        number = min(training.trainer.epoch + self.score_every, epochs)
        try:
            epoch = training.train_to(number, scored=True)
        except Diverged:  # Schedulers let NaN pass, so it scores the worst that there is.
            self.has_diverged = True
            worst: dict[str, float] = {"fid": math.inf, objective: as_loss(objective, math.inf)}
            return worst | self._summary(worst, number) | {"done": True}
        if training.best.epoch == number:
            self.best_scores = epoch.scores
        if is_due := time.monotonic() - self.last_checkpoint >= self.inputs.checkpoint_seconds:
            self.last_checkpoint = time.monotonic()
        flags = {"done": number == epochs, "should_checkpoint": is_due}
        return epoch.losses | epoch.scores | self._summary(self.best_scores, number) | flags

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """The folder is also an export of the best epoch."""
        training, folder = self._training(), Path(checkpoint_dir)
        if not self.has_diverged:
            (folder / CHECKPOINT_FILE).write_bytes(training.trainer.snapshot()())
        if training.encode_best:
            (folder / WEIGHTS_FILE).write_bytes(training.encode_best())
        best = {"epoch": training.best.epoch, "loss": training.best.loss}
        progress = {"best": best, "scores": self.best_scores, "result": self.last_result}
        (folder / PROGRESS_FILE).write_text(json.dumps(progress))

    def load_checkpoint(self, checkpoint: Any) -> None:
        training, folder = self._training(), Path(checkpoint)
        stored = json.loads((folder / PROGRESS_FILE).read_text())
        self.last_result = stored["result"]
        self.has_diverged = self.last_result.get("diverged", False)
        if not self.has_diverged:
            training.trainer.restore(folder / CHECKPOINT_FILE)
        training.best, self.best_scores = RecordedBest(**stored["best"]), stored["scores"]
        if training.best.epoch:
            weights = (folder / WEIGHTS_FILE).read_bytes()  # Tune may remove the folder.
            training.encode_best = lambda: weights

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        self.training = None
        free_the_card()

    def _training(self) -> Training:
        """Made within `step`, where Tune takes a refused config for the trial's error."""
        if self.training is None:
            fields = self.config.items()
            plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in fields}
            method = type(self).configure(plain)
            given = self.trial_resources.required_resources if self.trial_resources else {}
            threads = max(1, int(given.get("CPU", 1)))
            inputs = dataclasses.replace(self.inputs, on_gpu="GPU" in given, threads=threads)
            self.training = Training(workbench_for(inputs), method, RecordedBest())
        return self.training

    def _summary(self, best: dict[str, float], epoch: int) -> dict[str, Any]:
        scores = {f"best_{name}": score for name, score in best.items()}
        return scores | {"epoch": epoch, "diverged": self.has_diverged}
