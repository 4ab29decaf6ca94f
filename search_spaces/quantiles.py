"""Where a value lies in its range, from 0 to 1, and which value lies at such a place."""

import math
from collections.abc import Callable
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution


def quantile_of(value: Any, distribution: Any) -> float:
    """The value must lie in the range."""
    if isinstance(distribution, CategoricalDistribution):
        return (distribution.choices.index(value) + 0.5) / len(distribution.choices)
    scale, low, high = _scale(distribution)
    return (scale(value) - low) / (high - low) if high > low else 0.5


def value_at(quantile: float, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(quantile * len(distribution.choices))]
    _, low, high = _scale(distribution)
    value = low + quantile * (high - low)
    value = math.exp(value) if distribution.log else value
    value = round(value) if isinstance(distribution, IntDistribution) else value
    return min(max(value, distribution.low), distribution.high)


def _scale(distribution: Any) -> tuple[Callable[[float], float], float, float]:
    """The ends of a range of integers get a whole step, as the others do."""
    scale: Callable[[float], float] = math.log if distribution.log else float
    margin = 0.5 * isinstance(distribution, IntDistribution)
    return scale, scale(distribution.low - margin), scale(distribution.high + margin)
