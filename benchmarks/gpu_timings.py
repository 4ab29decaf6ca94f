"""The parts of `benchmarks.gpu` that time, all at the paper's size."""

import multiprocessing
import time
from typing import Any

import torch

from benchmarks.gpu_setup import Setup, new_setup
from benchmarks.step import epoch_of
from benchmarks.timing import median_seconds
from model.training.fast_path import PLAIN, WORKING_WEIGHTS, FastPath

COMPILE_IS_PREFERRED_WITHIN = 1.1
PATIENCE_SECONDS, PACKED_EPOCHS = 240, 4


def speed(setup: Setup) -> dict[str, Any]:
    """A step of the transcription, of eager steps, and of each path as a graph."""
    eager = setup.trainer(setup.paper)
    eager.check = None
    eager.train_epoch()
    literal = epoch_of("baseline", setup.paper, setup.steps, setup.device)
    epochs = {"transcription": literal, "plain, eager": eager.train_epoch}
    paths = PLAIN, WORKING_WEIGHTS, setup.fused, setup.streams
    epochs |= {path.name: _epoch_on(setup, path) for path in paths}
    seconds = median_seconds(epochs, setup.epochs)
    return {
        name: {"step_ms": 1e3 * taken / setup.steps, "speed_up": seconds["transcription"] / taken}
        for name, taken in seconds.items()
    }


def compiled(setup: Setup) -> dict[str, Any]:
    """`torch.compile` of the norm against the fused norm's own kernels."""
    epochs, first = {}, {}
    for name, path in ("fused", setup.fused), ("compiled", setup.compiled):
        started = time.perf_counter()
        epochs[name] = _epoch_on(setup, path)
        first[f"{name}_first_epoch_s"] = time.perf_counter() - started
    seconds = median_seconds(epochs, setup.epochs)
    ratio = seconds["compiled"] / seconds["fused"]
    preferred = "compiled" if ratio <= COMPILE_IS_PREFERRED_WITHIN else "fused"
    return first | {"compiled_over_fused": ratio, "preferred": preferred}


def _epoch_on(setup: Setup, path: FastPath) -> Any:
    trainer = setup.trainer(setup.paper)
    setup.train_on(path, trainer)
    return trainer.train_epoch


def stalls(setup: Setup) -> dict[str, Any]:
    """What the start-up check chooses and costs, at first and in a later trial, and a snapshot."""
    first, later = (setup.trainer(setup.paper) for _ in range(2))
    later.check = first.check
    snapshots = []

    def snapshot() -> None:
        snapshots.append(first.snapshot())
        torch.get_device_module(setup.device).synchronize()

    runs = {
        "first_epoch_s": first.train_epoch,
        "first_epoch_of_a_later_trial_s": later.train_epoch,
        "epoch_s": first.train_epoch,
        "snapshot_s": snapshot,
        "encoding_s": lambda: snapshots[0](),
    }
    return median_seconds(runs, 1) | {"chosen": first.step.fast_path.name}


def packing(setup: Setup) -> dict[str, float]:
    """Trials of the paper's length an hour, by how many share the card, counting steps alone."""
    context, most = multiprocessing.get_context("spawn"), max(setup.packings)
    barrier, rates = context.Barrier(most), context.Queue()
    shared = setup.device.type == "cpu", barrier, rates
    trials = [context.Process(target=_packed_trial, args=(n, *shared)) for n in range(most)]
    try:
        for trial in trials:
            trial.start()
        found = [rates.get(timeout=PATIENCE_SECONDS) for _ in range(sum(setup.packings))]
    finally:
        for trial in trials:
            trial.kill()
            trial.join()
    hourly = 3600 / setup.paper.epochs
    return {f"{n} a card": hourly * sum(r for m, r in found if m == n) for n in setup.packings}


def _packed_trial(number: int, rehearsing: bool, barrier: Any, rates: Any) -> None:
    setup = new_setup(rehearsing)
    trainer, epochs = setup.trainer(setup.paper), PACKED_EPOCHS * setup.epochs
    trainer.train_epoch()
    for sharing in setup.packings:
        barrier.wait(PATIENCE_SECONDS)
        if number < sharing:
            started = time.perf_counter()
            for _ in range(epochs):
                trainer.train_epoch()
            rates.put((sharing, epochs / (time.perf_counter() - started)))
