"""Gives text from a study file the type of the method's field that it is meant for."""

import dataclasses
import difflib
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from model.errors import InputError
from model.method import Method


def suggest_spelling(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean {close[0]}?" if close else ""


def field_types(method: type[Method]) -> dict[str, Any]:
    hints = typing.get_type_hints(method)
    return {field.name: hints[field.name] for field in dataclasses.fields(method)}


def field_value(method: type[Method], name: str, written: Any, where: str) -> Any:
    types = field_types(method)
    if name not in types:
        raise InputError(
            f"{where}: {method.name()} has no field {name}{suggest_spelling(name, types)}"
        )
    if typing.get_origin(types[name]) is Literal:  # Pydantic does not take "3" for Literal[3].
        options = {str(option): option for option in typing.get_args(types[name])}
        written = options.get(str(written), written)
    try:
        return TypeAdapter(types[name]).validate_python(written)
    except ValidationError as error:
        wanted = "; or ".join(dict.fromkeys(problem["msg"] for problem in error.errors()))
        raise InputError(f"{where}: {written!r} does not suit {name}: {wanted}") from None


def with_fields(base: Method | type[Method], written: Mapping[str, Any], where: str) -> Method:
    """Starts from a configuration, or from a method's defaults."""
    method = base if isinstance(base, type) else type(base)
    values = {k: field_value(method, k, value, f"{where}.{k}") for k, value in written.items()}
    try:
        return base(**values) if isinstance(base, type) else dataclasses.replace(base, **values)
    except ValueError as error:  # A user's method may raise the plain kind.
        raise InputError(f"{where}.{error}") from None
