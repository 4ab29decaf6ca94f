"""Checks and times the CUDA path, with only `model/`, torch, NumPy, safetensors and timm.

It prints one JSON line as each part ends, and goes on past a part that fails.
"""

import functools
import json
import multiprocessing
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import torch

from benchmarks import gpu_checks, step
from benchmarks.timing import median_seconds
from model.training.trainer import Trainer

CUDA = gpu_checks.CUDA
STEPS, PACKED_SECONDS = 68, 10


def _paper_trainer() -> Trainer:
    pixels = step.noise(step.SIZES["paper"], STEPS)
    return Trainer(step.SIZES["paper"], pixels[0], pixels[1], CUDA)


def start_up_against_gain() -> dict[str, float]:
    """Eager steps, the graph, and the graph over compiled residual blocks, at the paper's size."""
    trainers = {name: _paper_trainer() for name in ("eager", "graph", "compiled")}
    trainers["eager"].replay = trainers["eager"].step
    for generator in trainers["compiled"].step.generators.children():
        for block in generator.get_submodule("blocks").children():
            block.compile(dynamic=False)
    epochs = {name: trainer.train_epoch for name, trainer in trainers.items()}
    first, later = median_seconds(epochs, 1), median_seconds(epochs, 3)
    starts = {f"{name}_start_s": first[name] - later[name] for name in epochs}
    return starts | {f"{name}_step_s": later[name] / STEPS for name in epochs}


def _epochs_a_second(barrier: Any) -> float:
    trainer = _paper_trainer()
    trainer.train_epoch()
    barrier.wait(120)
    started, epochs = time.perf_counter(), 0
    while time.perf_counter() - started < PACKED_SECONDS:
        trainer.train_epoch()
        epochs += 1
    return epochs / (time.perf_counter() - started)


def trials_a_gpu_hour(packing: int) -> dict[str, float]:
    """Of 500 epochs each, counting training steps alone."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(packing) as pool:
        rates = pool.map(_epochs_a_second, [manager.Barrier(packing)] * packing, chunksize=1)
    return {"trials_a_gpu_hour": sum(rates) * 3600 / 500}


def main() -> int:
    if not torch.cuda.is_available():
        print("There is no CUDA GPU here.", file=sys.stderr)
        return 1
    parts: dict[str, Callable[[], Any]] = {check.__name__: check for check in gpu_checks.CHECKS}
    parts |= {f"step {size}": functools.partial(step.time_size, size, CUDA) for size in step.SIZES}
    parts["memory"] = functools.partial(step.memory_of, "paper")
    parts |= {f"{n} a card": functools.partial(trials_a_gpu_hour, n) for n in (1, 2, 4)}
    parts["start-up"] = start_up_against_gain
    failures = 0
    for name, part in parts.items():
        try:
            result = part() or "passed"
        except Exception:
            traceback.print_exc()
            result, failures = "FAILED", failures + 1
        torch.cuda.empty_cache()
        print(json.dumps({name: result}), flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(main())
