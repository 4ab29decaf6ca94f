"""Checks and times the CUDA path, and trains the paper's configuration.

It needs model/ and benchmarks/, torch, torchvision, timm, safetensors, NumPy and Pillow. Each part
prints one JSON line, which also goes to results.jsonl. Run it again until it exits with 0 or 1:
3 means that time ran out and parts are left.
"""

import argparse
import functools
import gc
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarks import gpu_checks, gpu_timings, gpu_training
from benchmarks.gpu_setup import Setup, new_setup

CHECKS = (
    gpu_checks.kernels,
    gpu_checks.transcription,
    gpu_checks.graphs,
    gpu_checks.races,
    gpu_checks.resume,
    gpu_checks.memory,
)
TIMINGS = gpu_timings.speed, gpu_timings.stalls, gpu_timings.packing, gpu_timings.compiled
PARTS: dict[str, Callable[[Setup], Any]] = {part.__name__: part for part in (*CHECKS, *TIMINGS)}
NAMES = [*PARTS, "train"]
FAILED, UNFINISHED = "FAILED", 3


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=NAMES, help="default: those that have no result yet")
    add("--to", type=Path, default=Path("gpu-run"), help="the folder of results and checkpoints")
    add("--data", help="the CUHK student set, for train")
    add("--inception", type=Path, help="Inception's weights, for train")
    add("--epochs", type=int, default=500, help="of train")
    add("--seconds", type=float, default=480, help="training stops then; parts start until half")
    add("--rehearse", action="store_true", help="run everything tiny on the CPU")
    add("--write-inception", type=Path, metavar="FILE", help="only make the file for --inception")
    options = parser.parse_args()
    if options.write_inception:
        if options.write_inception.exists():
            parser.error(f"{options.write_inception} exists; name a new file")
    elif options.rehearse != (os.environ.get("TRITON_INTERPRET") == "1"):
        parser.error("set TRITON_INTERPRET=1 for --rehearse, and only for that")
    elif not (options.rehearse or torch.cuda.is_available()):
        parser.error("there is no CUDA GPU here; --rehearse runs without one")
    elif "train" in (options.parts or NAMES) and not (options.data and options.inception):
        parser.error("the part train needs --data and --inception; or name other --parts")
    return options


def main() -> int:
    started, options = time.perf_counter(), parse()
    if options.write_inception:
        gpu_training.write_small_inception(options.write_inception)
        return 0
    setup = new_setup(options.rehearse)
    machine = "rehearsal" if options.rehearse else torch.cuda.get_device_name()
    folder = options.to / machine.replace(" ", "-")  # So that no result passes for another's.
    folder.mkdir(parents=True, exist_ok=True)
    (log := folder / "results.jsonl").touch()
    results = {row["part"]: row["result"] for row in map(json.loads, log.read_text().splitlines())}
    train = functools.partial(
        gpu_training.train,
        data=options.data,
        inception=options.inception,
        epochs=options.epochs,
        folder=folder,
        deadline=started + options.seconds,
    )
    waiting = options.parts or [name for name in NAMES if name not in results]
    for done, name in enumerate(waiting):
        part_started = time.perf_counter()
        is_late = done and part_started > started + options.seconds / 2
        if is_late or (result := _result_of(PARTS.get(name, train), setup)) is None:
            print(f"Time is up. Still to run: {' '.join(waiting[done:])}", file=sys.stderr)
            return UNFINISHED
        results[name] = result
        row = {"part": name, "result": result, "seconds": time.perf_counter() - part_started}
        line = json.dumps(row | {"machine": machine, "torch": torch.__version__})
        with log.open("a") as file:
            print(line, file=file)
        print(line, flush=True)
        gc.collect()
        torch.cuda.empty_cache()
    failed = [name for name in options.parts or NAMES if results[name] == FAILED]
    if failed:
        print(f"Failed: {' '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _result_of(part: Callable[[Setup], Any], setup: Setup) -> Any:
    try:
        return part(setup)
    except Exception:  # Time on a card is scarce, so the other parts still run.
        traceback.print_exc()
        return FAILED


if __name__ == "__main__":
    sys.exit(main())
