"""Means over seeds, with 95% intervals that cover the seeds and the choice of test images.

A run is one model's scores, with each person's influence on them (`model.metrics.set_scores`).
The two margins are found apart and added in squares: pooling their degrees of freedom would
trust a spread of two or three seeds too much.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtr, stdtrit

from model.metrics.names import RECOGNITION_SCORES, TEST_SCORES, Interval, in_range, score_range

Run = dict[str, Any]
ALPHA = 0.05


@dataclass(frozen=True)
class _Noise:
    variance: float
    freedom: float

    def margin(self, alpha: float) -> float:
        return -float(stdtrit(self.freedom, alpha / 2)) * math.sqrt(self.variance)


@dataclass(frozen=True)
class Difference:
    value: float
    interval: Interval
    p: float

    @property
    def is_beyond_noise(self) -> bool:
        return self.p < ALPHA


def mean_interval(name: str, runs: Sequence[Run]) -> Interval | None:
    """Runs that were stored without influence give an interval over the seeds alone."""
    mean, terms = _mean(name, runs), _influence(name, runs)
    seeds, images = _seed_noise(name, runs), _image_noise(terms)
    if not (noises := [noise for noise in (seeds, images) if noise]):
        return None
    below = above = _margin(noises, ALPHA)
    if images and name in RECOGNITION_SCORES:
        exact = _share_interval(mean, images.variance, _people(runs, terms))
        of_seeds = seeds.margin(ALPHA) if seeds else 0
        below, above = (math.hypot(of_seeds, end - mean) for end in exact)
    return in_range(name, mean, (mean - below, mean + above))


def difference(name: str, first: Sequence[Run], second: Sequence[Run]) -> Difference | None:
    """`first` less `second`, paired by person. None where the images' noise is unknown."""
    ours, theirs = _influence(name, first), _influence(name, second)
    if ours is None or theirs is None or not (images := _image_noise(ours - theirs)):
        return None
    centre = value = _mean(name, first) - _mean(name, second)
    if name in RECOGNITION_SCORES:  # Bonett and Price: as if each side had won one more person.
        people = _people(first, ours)
        centre = value * people / (people + 2)
        images = _Noise(images.variance + 2 / people**2, images.freedom)
    noises = [noise for noise in (_seed_noise(name, first, second), images) if noise]
    margin, (lowest, highest) = _margin(noises, ALPHA), score_range(name)
    widest = max(highest - lowest, abs(value))
    interval = max(centre - margin, -widest), min(centre + margin, widest)
    return Difference(value, interval, _p_value(abs(centre), noises))


def summarise(runs: Sequence[Run]) -> dict[str, Any]:
    curves = [run["match_curves"] for run in runs if "match_curves" in run]
    names = TEST_SCORES + RECOGNITION_SCORES * bool(curves)
    scored = [name for name in names if all(run.get(name) is not None for run in runs)]
    summary = {
        **{name: _mean(name, runs) if name in scored else None for name in names},
        "intervals": {name: mean_interval(name, runs) for name in scored},
        "by_seed": {name: [run[name] for run in runs] for name in scored},
    }
    if curves:
        summary["match_curves"] = {
            way: np.mean([curve[way] for curve in curves], 0).tolist() for way in curves[0]
        }
    return summary


def _mean(name: str, runs: Sequence[Run]) -> float:
    return math.fsum(run[name] for run in runs) / len(runs)


def _influence(name: str, runs: Sequence[Run]) -> np.ndarray | None:
    terms = [run.get("influence", {}).get(name) for run in runs]
    return None if any(found is None for found in terms) else np.mean(terms, 0)


def _people(runs: Sequence[Run], terms: Any) -> int:
    """The ledger's terms are those of groups of people."""
    return runs[0].get("people", len(terms))


def _image_noise(terms: np.ndarray | None) -> _Noise | None:
    if terms is None or len(terms) < 2:
        return None
    return _Noise(float(np.square(terms).sum()) * len(terms) / (len(terms) - 1), len(terms) - 1)


def _seed_noise(name: str, *sides: Sequence[Run]) -> _Noise | None:
    """With Welch's degrees of freedom."""
    parts = [
        (float(np.var([run[name] for run in runs], ddof=1)) / len(runs), len(runs) - 1)
        for runs in sides
        if len(runs) > 1
    ]
    if not parts:
        return None
    total = sum(variance for variance, _ in parts)
    return _Noise(
        total, 1 / sum((v / total) ** 2 / freedom for v, freedom in parts) if total else 1
    )


def _margin(noises: Sequence[_Noise], alpha: float) -> float:
    return math.hypot(*(noise.margin(alpha) for noise in noises))


def _p_value(gap: float, noises: Sequence[_Noise]) -> float:
    """The level at which the interval just reaches 0."""
    if not gap or not any(noise.variance for noise in noises):
        return 0.0 if gap else 1.0
    t = gap / math.sqrt(sum(noise.variance for noise in noises))
    bounds = [max(2 * float(stdtr(noise.freedom, -t)), 1e-100) for noise in noises]
    low, high = min(bounds), max(bounds)
    for _ in range(50):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if _margin(noises, middle) > gap else (low, middle)
    return high


def _share_interval(share: float, variance: float, people: int) -> Interval:
    """Clopper and Pearson's, for as many independent images as would give this variance."""
    count = share * (1 - share) / variance if variance and 0 < share < 1 else people
    hits = share * (count := min(count, people))
    return (
        float(betaincinv(hits, count - hits + 1, ALPHA / 2)) if share > 0 else 0.0,
        float(betaincinv(hits + 1, count - hits, 1 - ALPHA / 2)) if share < 1 else 1.0,
    )
