"""All scores of sets of generated images against real ones."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from model import pretrained
from model.data.folders import read_resized
from model.data.generated import generated_and_real
from model.errors import InputError
from model.metrics.evaluator import Evaluator
from model.metrics.names import AS_SAVED, TEST_SCORES
from model.metrics.protocol import named_protocol
from model.metrics.set_scores import Measures, People, joined, set_scores
from model.size import Size, width_and_height
from model.training.precision import best_device

logger = logging.getLogger(__name__)

MOST_ROWS, MOST_PIXELS = 24, 24 * 256 * 256
PROGRESS_SECONDS = 5

ReadRows = Callable[[slice], tuple[Sequence[np.ndarray], np.ndarray]]
"""Gives those rows of each generated set and of the real set, as far as each has them."""


def measure_in_parts(
    evaluator: Evaluator, read: ReadRows, count: int, pair_count: int, size: Size
) -> tuple[list[Measures], Measures]:
    """Holds few images at a time, and passes each real one through each network once."""
    step = min(max(1, MOST_PIXELS // math.prod(width_and_height(size))), MOST_ROWS)
    generated, real, reported = [], [], -math.inf
    for start in range(0, count, step):
        sets, wanted = read(slice(start, start + step))
        generated.append(evaluator.measure(sets, wanted[: max(0, pair_count - start)]))
        real.append(evaluator.features(wanted))
        if start + step >= count or time.monotonic() - reported > PROGRESS_SECONDS:
            logger.info("Measured %d of %d images", min(start + step, count), count)
            reported = time.monotonic()
    return [joined(parts) for parts in zip(*generated, strict=True)], joined(real)


def files_protocol(weights_name: str, weights: Path, size: Size, **counts: int) -> dict[str, Any]:
    return named_protocol(AS_SAVED, size) | pretrained.protocol(
        weights_name, weights, size, **counts
    )


def evaluate_folders(generated: Path, real: Path, size: Size, weights_name: str) -> dict[str, Any]:
    *files, pairs = generated_and_real(generated, real)
    for folder, found in zip((generated, real), files, strict=True):
        if len(found) < 2:
            raise InputError(f"too few images: {folder} has {len(found)}, and FID needs 2 or more")
    made, wanted = (
        read_resized(dict.fromkeys([*(pair[side] for pair in pairs), *found]), size)
        for side, found in enumerate(files)
    )
    weights = pretrained.weights_file(weights_name)
    (measures,), real_measures = measure_in_parts(
        Evaluator(weights_name, best_device()),
        lambda rows: ([made[rows]], wanted[rows]),
        max(len(made), len(wanted)),
        len(pairs),
        size,
    )
    people = People.across(np.arange(len(made)), np.arange(len(wanted)), len(pairs))
    scores = set_scores(measures, real_measures, people)
    counts = {"generated": len(made), "real": len(wanted), "pairs": len(pairs)}
    return {
        **{name: scores.get(name) for name in TEST_SCORES},
        "protocol": files_protocol(weights_name, weights, size, **counts),
    }
