"""How an image reaches the networks that score it, and the name of that way."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from model import pretrained
from model.data.images import resized
from model.errors import InputError
from model.metrics.dino import dino_side
from model.size import Size, shown_size

SIDES = range(32, 2049)


def at_size(pixels: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """A generator's output as it is delivered: at its input's size."""
    return Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS)


def as_saved(pixels: np.ndarray, sizes: Sequence[tuple[int, int]], size: Size) -> np.ndarray:
    """What reading the files of `hpo translate` at `size` gives, for inputs of these sizes."""
    return np.stack([resized(at_size(*one), size) for one in zip(pixels, sizes, strict=True)])


def named_protocol(name: str, size: Size) -> dict[str, Any]:
    """What the protocol of test scores has beyond that of validation scores."""
    return {"name": name, "dino_weights": pretrained.DINO, "dino_side": dino_side(size)}


def checked_size(written: str | Size) -> Size:
    """From 256, `200x256` or (200, 256)."""
    text = written if isinstance(written, str) else shown_size(written)
    found = re.fullmatch(r"(\d{1,5})(?:[x\u00d7](\d{1,5}))?", text.strip().lower())
    width, height = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if width not in SIDES or height not in SIDES:
        raise InputError(
            f"--size is {text}; it must be N or WIDTHxHEIGHT, from {SIDES[0]} to {SIDES[-1]}"
        )
    return width if width == height else (width, height)
