"""The CPU step beside that of a checkout of release 0.2.0: time, and whether the numbers agree."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import Any

import torch

from benchmarks.step import CPU_LENGTHS, SIZES, noise
from benchmarks.timing import median_seconds, print_rows
from model.he_cyclegan.method import HECycleGAN
from model.training.trainer import Trainer

CPU = torch.device("cpu")


def release_trainer(checkout: Path) -> Any:
    """Its package is also named `model`, so ours steps aside during the import."""

    def unload() -> dict[str, Any]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] == "model"}

    ours = unload()
    sys.path.insert(0, str(checkout))
    try:
        return importlib.import_module("model.trainer")
    finally:
        sys.path.pop(0)
        unload()
        sys.modules.update(ours)


def compare(release: Any, config: HECycleGAN, steps: int, rounds: int) -> dict[str, Any]:
    sketches, photos = noise(config, steps)
    fields = {name: getattr(config, name) for name in vars(release.ModelConfig())}
    old = release.Trainer(release.ModelConfig(**fields), sketches, photos, CPU)
    new = Trainer(config, sketches, photos, CPU)
    epochs = {"release": old.train_epoch, "ours": new.train_epoch}
    median_seconds(epochs, 1)
    seconds = median_seconds(epochs, rounds)
    before, now = old.step.state(), new.step.state()
    return {
        **{f"{name}_s": taken / steps for name, taken in seconds.items()},
        "ours_over_release": seconds["ours"] / seconds["release"],
        "identical": before.keys() == now.keys() and all(now[k].equal(before[k]) for k in now),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=["quick", "128"])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not (options.checkout / "model" / "trainer.py").is_file():
        parser.error(f"{options.checkout} is no checkout of release 0.2.0")
    release = release_trainer(options.checkout)
    torch.set_num_threads(1)  # As a trial has by default. Two would add in another order.
    rows = [{"size": s} | compare(release, SIZES[s], *CPU_LENGTHS[s]) for s in options.sizes]
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()
