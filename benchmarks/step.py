"""Seconds a training step: the literal transcription, the same as plain CycleGAN, and ours."""

import argparse
import dataclasses
import itertools
import multiprocessing
import resource
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.timing import median_seconds, print_rows
from benchmarks.transcription import Transcription
from model.he_cyclegan.method import HECycleGAN
from model.method import Method
from model.size import width_and_height
from model.training.precision import best_device
from model.training.trainer import Trainer

SIZES = {
    "quick": HECycleGAN(image_size=64, width=16, residual_blocks=3),
    "128": HECycleGAN(image_size=128, width=32, residual_blocks=6),
    "paper": HECycleGAN(),
}
# Steps an epoch, and epochs timed.
CPU_LENGTHS = {"quick": (8, 15), "128": (2, 5), "paper": (1, 3)}
GPU_LENGTH = (68, 3)


def noise(config: Method, count: int) -> np.ndarray:
    width, height = width_and_height(config.image_size)
    return np.random.default_rng(0).integers(256, size=(2, count, height, width, 3), dtype=np.uint8)


def epoch_of(
    kind: str, config: HECycleGAN, steps: int, device: torch.device
) -> Callable[[], object]:
    """Warmed up, and back only when the device is done."""
    pixels, epochs = noise(config, steps), itertools.count(1)
    run: Callable[[], object]
    if kind == "ours":
        run = Trainer(config, pixels[0], pixels[1], device).train_epoch
    else:
        if kind == "cyclegan":
            config = dataclasses.replace(
                config, hffe_tap1=False, hffe_tap2=False, hffe_tap3=False, mswed_depth=0
            )
        torch.backends.cudnn.benchmark = True  # As CycleGAN's authors set it.
        literal = Transcription(config, device)
        sketches, photos = torch.from_numpy(pixels).permute(0, 1, 4, 2, 3).contiguous()

        def run() -> None:
            literal.train_epoch(next(epochs), sketches, photos)
            if device.type == "cuda":
                torch.cuda.synchronize()

    run()
    return run


def time_size(size: str, device: torch.device) -> dict[str, Any]:
    steps, rounds = GPU_LENGTH if device.type == "cuda" else CPU_LENGTHS[size]
    runs = {
        kind: epoch_of(kind, SIZES[size], steps, device)
        for kind in ("baseline", "cyclegan", "ours")
    }
    seconds = {f"{kind}_s": taken / steps for kind, taken in median_seconds(runs, rounds).items()}
    name = torch.cuda.get_device_name() if device.type == "cuda" else "cpu"
    return {
        "size": size,
        "device": name,
        **seconds,
        "speedup": seconds["baseline_s"] / seconds["ours_s"],
    }


def peak_mebibytes(kind: str, size: str) -> float:
    """In a process of its own, since a peak never comes down."""
    device = best_device()
    epoch_of(kind, SIZES[size], 2, device)
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved() / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def memory_of(size: str) -> dict[str, float]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        return {
            f"{kind}_mib": pool.apply(peak_mebibytes, (kind, size)) for kind in ("baseline", "ours")
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--memory", action="store_true", help="also measure peak memory")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    # Memory first: a new process starts from the peak of the one that made it.
    memory = {size: memory_of(size) if options.memory else {} for size in options.sizes}
    print_rows(
        [time_size(size, best_device()) | memory[size] for size in options.sizes], options.json
    )


if __name__ == "__main__":
    main()
