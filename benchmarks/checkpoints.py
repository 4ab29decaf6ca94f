"""The share of a trial's time that storage costs, at the paper's sizes on a slow connection.

The real TrialRun drives a stand-in whose step sleeps 10 ms, until it pauses. Every score is a new
best, which is the worst case, and checkpoints come three times as often as by default. Each figure
is 1 - (steps x the median step) / (time taken), so copies of the weights count as lost too. They
differ in where the time ends:

steps      at the last step
stretch    at the last report, which waits for the last weights. The worker is then free
if_last    when the pause's checkpoint is stored, as for a worker with no further trial to train

The row `waiting` stores as release 0.2.0 did.
"""

import argparse
import copy
import functools
import itertools
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

from benchmarks.timing import print_rows
from model import tensor_file
from model.he_cyclegan.method import HECycleGAN
from model.inference.weights_file import encode_weights
from trainables.background_writer import BackgroundWriter
from trainables.inputs import StudyInputs
from trainables.messages import Assignment, Epoch
from trainables.trial_run import TrialRun

STEP_SECONDS, STEPS, SCORE_EVERY = 0.01, 68, 5
CHECKPOINT_BYTES, BYTES_A_SECOND, PACKET_BYTES = 590_000_000, 50_000_000, 1_000_000


class SlowStorage:
    """One connection, which writes share by turns. It keeps nothing."""

    def __init__(self) -> None:
        self.lock, self.free_at = threading.Lock(), 0.0

    def child(self, name: str) -> "SlowStorage":
        return self

    def write(self, key: str, content: bytes) -> None:
        for start in range(0, len(content), PACKET_BYTES):
            size = min(PACKET_BYTES, len(content) - start)
            with self.lock:
                self.free_at = done = max(self.free_at, time.perf_counter()) + size / BYTES_A_SECOND
            time.sleep(max(0, done - time.perf_counter()))


class StandInTrainer:
    def __init__(self, config: HECycleGAN) -> None:
        self.epoch, self.recognisers, self.networks = 0, None, config.generators()
        self.state = torch.ones(CHECKPOINT_BYTES // 4)
        self.steps: list[float] = []

    def train_epoch(self) -> dict[str, float]:
        for _ in range(STEPS):
            started = time.perf_counter()
            time.sleep(STEP_SECONDS)
            self.steps.append(time.perf_counter() - started)
        self.epoch, self.last_step = self.epoch + 1, time.perf_counter()
        return {}

    def generators(self) -> torch.nn.ModuleDict:
        return copy.deepcopy(self.networks)

    def snapshot(self) -> Callable[[], bytes]:
        state = {"state": self.state.clone().numpy()}
        return functools.partial(tensor_file.encode, "checkpoint", state)

    def lost(self, started: float, free: float, stored: float) -> dict[str, float]:
        stepping = len(self.steps) * statistics.median(self.steps)
        ends = {"steps": self.last_step, "stretch": free, "if_last": stored}
        return {f"{k}_percent": 100 * (1 - stepping / (end - started)) for k, end in ends.items()}


def in_the_background(
    config: HECycleGAN, epochs: int, checkpoint_seconds: float
) -> dict[str, float]:
    storage, trainer, scores = SlowStorage(), StandInTrainer(config), itertools.count(0, -1)
    images = np.zeros((4, 256, 256, 3), np.uint8)
    inputs = StudyInputs("", "", None, 0, {}, "", "", "fid", checkpoint_seconds=checkpoint_seconds)
    bench = SimpleNamespace(
        inputs=inputs,
        root=storage,
        validation_inputs=images,
        new_trainer=lambda config: trainer,
        validate=lambda generators: ({"fid": next(scores)}, {}, images),
        paired_scores=lambda generated: {},
    )
    scored = frozenset(range(SCORE_EVERY, config.epochs + 1, SCORE_EVERY))
    assignment = Assignment(inputs, "", config, scored, frozenset([epochs]), at_rungs="may pause")
    checkpoints = BackgroundWriter()
    with mock.patch("trainables.trial_run.workbench_for", lambda inputs: bench):
        started, run = time.perf_counter(), TrialRun(assignment, checkpoints)
        for _ in range(epochs):
            assert isinstance(run.next_report(), Epoch)
        run.close()
    free = time.perf_counter()
    checkpoints.wait()
    return trainer.lost(started, free, time.perf_counter())


def waiting(config: HECycleGAN, epochs: int) -> dict[str, float]:
    """A checkpoint at each score, which waits for the one before. Weights go before the report."""
    storage, trainer, writing = SlowStorage(), StandInTrainer(config), None
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        for epoch in range(1, epochs + 1):
            trainer.train_epoch()
            if epoch % SCORE_EVERY == 0:
                if writing:
                    writing.result()
                writing = thread.submit(lambda made: storage.write("", made()), trainer.snapshot())
                storage.write("", encode_weights(trainer.generators(), config, epoch))
    return trainer.lost(started, time.perf_counter(), time.perf_counter())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=100, help="until the pause; a multiple of 5")
    parser.add_argument("--checkpoint-seconds", type=float, default=40)
    parser.add_argument("--waiting-epochs", type=int, default=10, help="0 leaves that row out")
    parser.add_argument("--json", action="store_true")
    options, config = parser.parse_args(), HECycleGAN(epochs=100_000)
    torch.set_num_threads(1)
    lost = in_the_background(config, options.epochs, options.checkpoint_seconds)
    rows = [{"storing": "background", "epochs": options.epochs, **lost}]
    if epochs := options.waiting_epochs:
        rows.append({"storing": "waiting", "epochs": epochs, **waiting(config, epochs)})
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()
