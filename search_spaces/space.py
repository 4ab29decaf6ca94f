"""Turns ranges into Optuna suggestions. Any field of the model's configuration can be searched."""

import dataclasses
import difflib
import graphlib
import itertools
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, create_trial
from pydantic import TypeAdapter, ValidationError

from model.config import ModelConfig, deepest_mswed
from model.errors import InputError
from search_spaces.ranges import Bounds, Condition, Range

Params = dict[str, Any]

_TYPES = {
    field.name: typing.get_type_hints(ModelConfig)[field.name]
    for field in dataclasses.fields(ModelConfig)
}
_FIXED_FOR_A_STUDY = ("image_size", "epochs", "seed")


def suggest_spelling(word: str, known: typing.Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean {close[0]}?" if close else ""


def field_value(name: str, written: Any, where: str) -> Any:
    """`written` as the type of the model's field `name`."""
    if name not in _TYPES:
        raise InputError(f"{where}: the model has no field {name}{suggest_spelling(name, _TYPES)}")
    try:
        return TypeAdapter(_TYPES[name]).validate_python(written)
    except ValidationError as error:
        raise InputError(
            f"{where}: {written!r} does not suit {name}: {error.errors()[0]['msg']}"
        ) from None


def with_fields(base: ModelConfig, written: Mapping[str, Any], where: str) -> ModelConfig:
    values = {name: field_value(name, value, f"{where}.{name}") for name, value in written.items()}
    try:
        return dataclasses.replace(base, **values)
    except InputError as error:
        raise InputError(f"{where}.{error}") from None


class Space:
    def __init__(self, ranges: Mapping[str, Range], base: ModelConfig, paired: bool) -> None:
        """Fields that are not searched, or whose conditions fail, keep their values in `base`."""
        self.base = base
        distributions = {name: self._distribution(name, ranges[name]) for name in ranges}
        self.conditions = {
            name: (_tests(name, span.when), _tests(name, span.when_any))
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

    def config(self, params: Params) -> ModelConfig:
        return dataclasses.replace(self.base, **params)

    def nearest(self, config: Mapping[str, Any]) -> Params:
        """The point of the space that is closest to a configuration."""

        def choose(name: str, distribution: Any) -> Any:
            value = config.get(name, getattr(self.base, name))
            if isinstance(distribution, CategoricalDistribution):
                return min(distribution.choices, key=lambda choice: abs(choice - value))
            return min(max(value, distribution.low), distribution.high)

        return self.draw(choose)

    def extremes(self) -> Iterator[ModelConfig]:
        for name, distribution in self.distributions.items():
            for value in _ends(distribution):
                yield self.config({name: value})

    def heaviest(self) -> ModelConfig:
        """Every switch on and every number at its highest."""
        return self.config({name: max(_ends(d)) for name, d in self.distributions.items()})

    def _distribution(self, name: str, span: Range) -> BaseDistribution:
        where = f"space.{name}"
        if name in _FIXED_FOR_A_STUDY:
            raise InputError(
                f"{where}: scores would not be comparable, so {name} cannot be searched"
            )
        if span.high == "deepest" and name != "mswed_depth":
            raise InputError(f"{where}: only mswed_depth can go up to 'deepest'")
        high = deepest_mswed(self.base.image_size) if span.high == "deepest" else span.high
        if _TYPES.get(name) is bool and not span.choices:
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
        return bool(distribution.low <= value <= distribution.high)

    known = {k: d for k, d in distributions.items() if k in params and holds(d, params[k])}
    return create_trial(
        params={name: params[name] for name in known}, distributions=known, **fields
    )


def _ends(distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]


def _tests(owner: str, condition: Condition) -> dict[str, Callable[[Any], bool]]:
    def test(field: str, expected: Any) -> Callable[[Any], bool]:
        if isinstance(expected, Bounds):
            field_value(field, 0, f"space.{owner}")
            return lambda value: expected.low <= value <= expected.high
        listed = expected if isinstance(expected, list) else [expected]
        return [field_value(field, value, f"space.{owner}") for value in listed].__contains__

    return dict(zip(condition, itertools.starmap(test, condition.items()), strict=True))
