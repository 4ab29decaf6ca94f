"""Means over seeds, with 95% intervals that cover the seeds' noise."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

Interval = tuple[float, float]
TEST_SCORES = ("fid", "kid", "ssim", "lpips", "fsim")
RECOGNITION_SCORES = ("rank1", "rank5", "rank10", "match_rank1")


def mean_interval(values: Sequence[float]) -> Interval | None:
    if len(values) < 2:
        return None
    margin = stdtrit(len(values) - 1, 0.975) * statistics.stdev(values) / math.sqrt(len(values))
    return statistics.fmean(values) - float(margin), statistics.fmean(values) + float(margin)


def difference_interval(first: Sequence[float], second: Sequence[float]) -> Interval | None:
    """Welch's, for the mean of `first` less that of `second`."""
    if min(len(first), len(second)) < 2:
        return None
    a, b = (statistics.variance(values) / len(values) for values in (first, second))
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1)) if a + b else 1
    margin = float(stdtrit(freedom, 0.975)) * math.sqrt(a + b)
    difference = statistics.fmean(first) - statistics.fmean(second)
    return difference - margin, difference + margin


def summarise(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    curves = [run["match_curves"] for run in runs if "match_curves" in run]
    names = TEST_SCORES + RECOGNITION_SCORES * bool(curves)
    values = {name: [run[name] for run in runs if run.get(name) is not None] for name in names}
    summary = {
        **{name: statistics.fmean(found) if found else None for name, found in values.items()},
        "intervals": {name: mean_interval(found) for name, found in values.items() if found},
        "by_seed": {name: found for name, found in values.items() if found},
    }
    if curves:
        summary["match_curves"] = {
            way: np.mean([curve[way] for curve in curves], 0).tolist() for way in curves[0]
        }
    return summary
