"""One configuration in training, and its best epoch so far. It writes nothing."""

import copy
import functools
import gc
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from model.data.images import encode_image, grid
from model.inference.weights_file import encode_weights, read_generators
from model.method import Method
from trainables.messages import Epoch, RecordedBest
from trainables.objectives import loss_of
from trainables.workbench import Workbench

SAMPLE_COUNT, SAMPLE_SIDE = 4, 128


class Training:
    def __init__(self, bench: Workbench, config: Method, best: RecordedBest) -> None:
        self.bench, self.config, self.best = bench, config, best
        self.trainer = bench.new_trainer(config)
        self.generated: np.ndarray | None = None
        """The validation images of the latest scored epoch."""
        self.best_generated: np.ndarray | None = None
        self.encode_best: Callable[[], bytes] | None = None
        """Gives the weights file of a best epoch that was trained here. It may run in a thread."""

    def train_to(self, number: int, scored: bool) -> Epoch:
        repeated, started = number - 1 - self.trainer.epoch, time.perf_counter()
        for _ in range(repeated + 1):
            losses = self.trainer.train_epoch()
        seconds = {"training": time.perf_counter() - started, "scoring": 0.0}
        if not scored:
            return Epoch(number, losses, {}, seconds, repeated_epochs=repeated)

        started = time.perf_counter()
        generators = self.trainer.generators()
        scores, curves, self.generated = self.bench.validate(generators)
        seconds["scoring"] = time.perf_counter() - started
        if (loss := loss_of(self.bench.inputs.objective, scores)) >= self.best.loss:
            return Epoch(number, losses, scores, seconds, repeated_epochs=repeated)

        self.best, self.best_generated = RecordedBest(number, loss), self.generated
        # Copied here: another thread's copies would each queue behind an epoch of GPU work.
        tuned = self.trainer.recognisers and copy.deepcopy(self.trainer.recognisers).cpu()
        self.encode_best = functools.partial(
            encode_weights, generators.cpu(), self.config, number, tuned
        )
        return Epoch(number, losses, scores, seconds, repeated_epochs=repeated, match_curves=curves)

    def recall_best(self, weights: Path) -> None:
        """Reads the weights of a best epoch that was trained elsewhere, which also checks them."""
        generators, _ = read_generators(weights, self.bench.device, self.config)
        if not self.best.has_paired_scores:
            self.best_generated = self.bench.translate(generators)

    def new_scores_of_best(self) -> dict[str, float]:
        """LPIPS and SSIM. Empty if this best has had them."""
        generated, self.best_generated = self.best_generated, None
        return {} if generated is None else self.bench.paired_scores(generated)

    def sample_sheet(self) -> bytes:
        assert self.generated is not None
        sheet = grid([self.bench.validation_inputs[:SAMPLE_COUNT], self.generated[:SAMPLE_COUNT]])
        size = round(sheet.width * 2 * SAMPLE_SIDE / sheet.height), 2 * SAMPLE_SIDE
        return encode_image(sheet.resize(size, Image.Resampling.LANCZOS), "JPEG")


def free_the_card() -> None:
    """After a training is dropped: its CUDA graph would otherwise outlive it."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
