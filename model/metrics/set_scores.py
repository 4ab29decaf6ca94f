"""From the measures of single images to the scores of a set, and each person's part in them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from model.metrics.distances import frechet_with_influence, kernel_distance

Measures = dict[str, np.ndarray]
"""A row for each image: features under `inception` and `dino`, and scores under their names."""

FEATURES = ("inception", "dino")
_DISTANCES = {
    "fid": (frechet_with_influence, "inception"),
    "kid": (kernel_distance, "inception"),
    "dino_fd": (frechet_with_influence, "dino"),
}


class People(NamedTuple):
    """The person in each image, numbered from 0."""

    generated: np.ndarray
    real: np.ndarray

    @classmethod
    def across(cls, generated: np.ndarray, real: np.ndarray, pair_count: int) -> "People":
        """From each side's own numbers. The first rows are partners, and so the same people."""
        partner = dict(zip(generated[:pair_count], real, strict=False))
        joined = [partner.get(person, -1 - person) for person in generated]
        _, numbers = np.unique([*joined, *real], return_inverse=True)
        return cls(numbers[: len(generated)], numbers[len(generated) :])

    def sums(self, generated: np.ndarray, real: np.ndarray) -> np.ndarray:
        """Adds up terms of each side's first images, by person."""
        sums = np.zeros(1 + max(self.generated.max(), self.real.max()))
        np.add.at(sums, self.generated[: len(generated)], generated)
        np.add.at(sums, self.real[: len(real)], real)
        return sums


def set_scores(generated: Measures, real: Measures, people: People) -> dict[str, Any]:
    """The scores, and under `influence` each score's terms by person, which give its interval.

    A score of pairs has terms only for the people who have a pair.
    """
    scores, influence = {}, {}
    for name, (distance, network) in _DISTANCES.items():
        scores[name], *terms = distance(generated[network], real[network])
        influence[name] = people.sums(*terms)
    for name, values in per_image(generated).items():
        scores[name] = float(values.mean())
        terms_by_person = people.sums((values - values.mean()) / len(values), np.zeros(0))
        influence[name] = terms_by_person[np.unique(people.generated[: len(values)])]
    return {**scores, "influence": influence}


def per_image(measures: Measures) -> Measures:
    return {name: values for name, values in measures.items() if name not in FEATURES}


def joined(parts: Sequence[Measures]) -> Measures:
    """From the measures of consecutive images, of which the later may have no partners."""
    return {name: np.concatenate([p[name] for p in parts if name in p]) for name in parts[0]}
