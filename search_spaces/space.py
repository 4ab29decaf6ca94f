"""Turns ranges into Optuna suggestions. Any field of a method can be searched."""

import dataclasses
import graphlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, create_trial

from model.errors import InputError
from model.method import STUDY_FIELDS, Method
from search_spaces.fields import field_types, field_value, with_fields
from search_spaces.ranges import Bounds, Condition, Range

Params = dict[str, Any]

FIXED_FOR_A_STUDY = ("image_size", *STUDY_FIELDS)

# The ledger keeps such a choice by its index, which works for tuples too.
warnings.filterwarnings("ignore", "Choices for a categorical distribution")


class Space:
    def __init__(self, ranges: Mapping[str, Range], base: Method, paired: bool) -> None:
        """Fields that are not searched, or whose conditions fail, keep their values in `base`."""
        self.base = base
        distributions = {name: self._distribution(name, ranges[name]) for name in ranges}
        self.conditions = {
            name: (_tests(type(base), name, span.when), _tests(type(base), name, span.when_any))
            for name, span in ranges.items()
        }
        needs = {name: [*span.when, *span.when_any] for name, span in ranges.items()}
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            raise InputError(
                f"space: conditions go in a circle: {' -> '.join(error.args[1])}"
            ) from None
        self.distributions = {
            name: distributions[name]
            for name in order
            if name in ranges and (paired or not ranges[name].if_paired)
        }

    def draw(self, choose: Callable[[str, BaseDistribution], Any]) -> Params:
        """Asks `choose` for each field whose conditions hold."""
        params: Params = {}
        for name, distribution in self.distributions.items():
            every, some = (
                [
                    test(params.get(field, getattr(self.base, field)))
                    for field, test in tests.items()
                ]
                for tests in self.conditions[name]
            )
            if all(every) and (not some or any(some)):
                params[name] = choose(name, distribution)
        return params

    def config(self, params: Params) -> Method:
        return dataclasses.replace(self.base, **params)

    def nearest(self, config: Mapping[str, Any]) -> Params:
        """The point of the space that is closest to a configuration."""

        def choose(name: str, distribution: Any) -> Any:
            value = config[name] if name in config else getattr(self.base, name)
            if isinstance(distribution, CategoricalDistribution):
                return min(distribution.choices, key=lambda choice: _gap(choice, _hashable(value)))
            if value is None:  # An optional number that is off.
                return distribution.low
            return min(max(value, distribution.low), distribution.high)

        return self.draw(choose)

    def extremes(self) -> Iterator[Method]:
        for name, distribution in self.distributions.items():
            for value in _ends(distribution):
                yield self.config({name: value})

    def heaviest(self) -> Method:
        """Every switch on and every number at its highest."""
        numbers = {
            name: [end for end in _ends(distribution) if isinstance(end, int | float)]
            for name, distribution in self.distributions.items()
        }
        return self.config({name: max(ends) for name, ends in numbers.items() if ends})

    def _distribution(self, name: str, span: Range) -> BaseDistribution:
        where = f"space.{name}"
        if name in FIXED_FOR_A_STUDY:
            raise InputError(
                f"{where}: scores would not be comparable, so {name} cannot be searched"
            )
        high = self.base.deepest(name) if span.high == "deepest" else span.high
        if span.high == "deepest" and high is None:
            raise InputError(f"{where}: {name} is no depth, so give a number as high")
        if field_types(type(self.base)).get(name) is bool and not span.choices:
            raise InputError(f"{where}: a switch takes choices, such as [true, false]")
        written = span.choices or [span.low, high]
        values = [getattr(with_fields(self.base, {name: v}, "space"), name) for v in written]
        if span.choices:
            return CategoricalDistribution(list(dict.fromkeys(values)))
        kind = IntDistribution if isinstance(values[0], int) else FloatDistribution
        return kind(values[0], values[1], log=span.log)


def as_optuna_trial(
    params: Params, distributions: Mapping[str, BaseDistribution], **fields: Any
) -> FrozenTrial:
    """Without the values outside the space: trial 0's, and those of a space narrowed since."""

    def holds(distribution: Any, value: Any) -> bool:
        if isinstance(distribution, CategoricalDistribution):
            return value in distribution.choices
        return value is not None and bool(distribution.low <= value <= distribution.high)

    params = {name: _hashable(value) for name, value in params.items()}
    known = {k: d for k, d in distributions.items() if k in params and holds(d, params[k])}
    return create_trial(
        params={name: params[name] for name in known}, distributions=known, **fields
    )


def _hashable(value: Any) -> Any:
    """A tuple comes back from the ledger as a list."""
    return tuple(value) if isinstance(value, list) else value


def _gap(choice: Any, value: Any) -> float:
    if isinstance(choice, int | float) and isinstance(value, int | float):
        return abs(choice - value)
    return 0 if choice == value else math.inf


def _ends(distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]


def _tests(
    method: type[Method], owner: str, condition: Condition
) -> dict[str, Callable[[Any], bool]]:
    def test(field: str, expected: Any) -> Callable[[Any], bool]:
        if isinstance(expected, Bounds):
            field_value(method, field, 0, f"space.{owner}")
            return lambda value: expected.low <= value <= expected.high
        listed = expected if isinstance(expected, list) else [expected]
        return [
            field_value(method, field, value, f"space.{owner}") for value in listed
        ].__contains__

    return dict(zip(condition, itertools.starmap(test, condition.items()), strict=True))
