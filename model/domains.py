"""Which of a pair is given to a generator, and which it should make."""

from model.method import Direction


def given_and_wanted[Side](direction: Direction, sketches: Side, photos: Side) -> tuple[Side, Side]:
    return (sketches, photos) if direction == "sketch-to-photo" else (photos, sketches)
