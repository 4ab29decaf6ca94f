"""A Gaussian process over the trials' ranks, which picks one of several proposed configurations.

It is a sum of one effect for each field, which a few dozen noisy ranks can already show. They are
too few to fit its constants as well.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution

from search_spaces.quantiles import quantile_of
from search_spaces.space import Params

NOISE_VARIANCE = 0.3
LENGTH_SCALE, GAP_BETWEEN_CHOICES = 0.3, 0.5  # As shares of a range.
EXPLORATION = 0.5  # In standard deviations.


def most_promising(
    proposals: Sequence[Params],
    ranked: Sequence[Params],
    distributions: Mapping[str, BaseDistribution],
) -> Params:
    """The proposal with the lowest confidence bound. `ranked` is best first."""
    # A field that its conditions leave out counts as lying in the middle.
    points = np.array(
        [
            [quantile_of(params[k], d) if k in params else 0.5 for k, d in distributions.items()]
            for params in (*ranked, *proposals)
        ]
    )
    count = len(ranked)
    gaps = np.abs(points[:, None] - points[None, :count])
    is_choice = [isinstance(d, CategoricalDistribution) for d in distributions.values()]
    gaps = np.where(is_choice, GAP_BETWEEN_CHOICES * (gaps > 0), gaps)
    covariance = np.exp(-np.square(gaps / LENGTH_SCALE) / 2).mean(-1)
    known, across = covariance[:count] + NOISE_VARIANCE * np.eye(count), covariance[count:]
    weights = np.linalg.solve(known, across.T).T
    mean = weights @ [NormalDist().inv_cdf((place + 0.5) / count) for place in range(count)]
    deviation = np.sqrt(1 - (weights * across).sum(1))
    return proposals[int(np.argmin(mean - EXPLORATION * deviation))]
