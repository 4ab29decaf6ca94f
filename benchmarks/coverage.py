"""How often the 95% intervals hold the truth, on simulated people, seeds and features."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.timing import print_rows
from hpo.results.statistics import difference, mean_interval
from model.metrics.set_scores import People, set_scores

SCORES = "fid", "kid", "ssim", "rank1"


def experiment(
    random: np.random.Generator, people: int, seeds: int, spread: float, features: int
) -> list[list[dict[str, Any]]]:
    """Two equally good methods, each trained over seeds and scored on one new test set."""
    scales = np.arange(1, features + 1) ** -0.6  # Like a network's, a few features vary the most.

    def noise() -> np.ndarray:
        return scales * random.standard_t(8, (people, features))

    def measures(values: np.ndarray) -> dict[str, np.ndarray]:
        return {"inception": values, "dino": values[:, :1]}

    real, ease, rows = noise(), random.normal(size=people), np.arange(people)
    sides: list[list[dict[str, Any]]] = [[], []]
    for runs in sides:
        faults, fit = noise(), ease + 0.5 * random.normal(size=people)
        for luck in spread * random.normal(size=seeds):
            generated = 0.6 * real + 0.4 * faults + 0.3 * noise() + scales * (0.4 + 0.1 * luck)
            quality = fit + luck + 0.3 * random.normal(size=people)
            pairs = {"ssim": 0.7 + 0.05 * quality, "rank1": (quality > -2).astype(float)}
            runs.append(set_scores(measures(generated) | pairs, measures(real), People(rows, rows)))
    return sides


def coverage(
    repeats: int, people: int, seeds: int, spread: float, features: int = 256
) -> Iterator[dict[str, Any]]:
    """The truth is the mean over all repeats, since FID belongs to its sample count."""
    random = np.random.default_rng(0)
    drawn = [experiment(random, people, seeds, spread, features) for _ in range(repeats)]
    for name in SCORES:
        truth = np.mean([run[name] for sides in drawn for runs in sides for run in runs])
        intervals = np.array([mean_interval(name, runs) for sides in drawn for runs in sides])
        gaps = [difference(name, *sides) for sides in drawn]
        yield {
            "people": people,
            "seeds": seeds,
            "score": name,
            "covered": float(np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))),
            "false_differences": float(np.mean([bool(g and g.is_beyond_noise) for g in gaps])),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    cases = (20, 1, 0), (100, 1, 0), (20, 2, 0.3), (100, 3, 0.3)
    print_rows([row for case in cases for row in coverage(options.repeats, *case)], options.json)


if __name__ == "__main__":
    main()
