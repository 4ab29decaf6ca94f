"""Which of a pair is given to a generator, and which it should make."""

from typing import TypeVar

from model.method import Direction

Side = TypeVar("Side")


def given_and_wanted(direction: Direction, sketches: Side, photos: Side) -> tuple[Side, Side]:
    return (sketches, photos) if direction == "sketch-to-photo" else (photos, sketches)
