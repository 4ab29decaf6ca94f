"""Tells whether a model has seen a test set's pictures or people, from hashes kept with it."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from model.data.appearance import LIKENESS_BYTES
from model.data.dataset import Dataset, Split
from model.data.picture import Picture

HASH_BYTES, MOST_FLIPPED_BITS = 7, 10
COMPARISONS_AT_ONCE = 10_000_000
_PARTS = "train", "validation"


@dataclass(frozen=True)
class Seen:
    test: list[str]
    """The test images whose picture or person the model was trained or validated on."""
    validation: list[str]
    """The validation images whose picture or person it was trained on."""
    complete: bool = True
    """False if it was trained on from a model of which this is unknown."""


def marks_of(picture: Picture) -> bytes:
    """Hashes of the picture and of its person's public name, then its likeness."""
    texts = picture.digest, picture.public_person
    return (
        b"".join(_hashed(text) if text else bytes(HASH_BYTES) for text in texts) + picture.likeness
    )


def _hashed(text: str) -> bytes:
    return hashlib.sha256(ascii(text).encode()).digest()[:HASH_BYTES]


def describe_seen(data: Dataset) -> dict[str, Any]:
    return {part: _encoded(_rows(data.splits[part])) for part in _PARTS} | {"complete": True}


def with_seen_of(description: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """The description of a model that was trained on from the one that `earlier` describes."""
    own, before = description["seen"], earlier.get("seen")
    if before is None:
        same = earlier.get("fingerprint") == description["fingerprint"]
        return description | {"seen": own | {"complete": own["complete"] and same}}
    seen = {p: _encoded(np.vstack([_decoded(own[p]), _decoded(before[p])])) for p in _PARTS}
    return description | {"seen": seen | {"complete": own["complete"] and before["complete"]}}


def already_seen(description: dict[str, Any], data: Dataset) -> Seen | None:
    """None where it is unknown: release 0.2.0 kept only a fingerprint of the whole."""
    if (marks := description.get("seen")) is None:
        if description.get("fingerprint") != data.fingerprint:
            return None
        return Seen([*data.test.sketch_names, *data.test.photo_names] * data.is_all_test, [])
    trained, validated = (_decoded(marks[part]) for part in _PARTS)
    return Seen(
        _named(data.test, np.vstack([trained, validated])),
        _named(data.validation, trained),
        marks["complete"],
    )


def _named(split: Split, known: np.ndarray) -> list[str]:
    rows = _rows(split)
    found = _resembles(rows[:, 2 * HASH_BYTES :], known[:, 2 * HASH_BYTES :])
    for columns in slice(HASH_BYTES), slice(HASH_BYTES, 2 * HASH_BYTES):
        hashes = {row.tobytes() for row in known[:, columns]} - {bytes(HASH_BYTES)}
        found |= np.array([row.tobytes() in hashes for row in rows[:, columns]], bool)
    people = np.array([*split.sketch_people, *split.photo_people])
    names = np.array([*split.sketch_names, *split.photo_names], object)
    return names[np.isin(people, people[found])].tolist() if found.any() else []


def _resembles(likenesses: np.ndarray, known: np.ndarray) -> np.ndarray:
    found = np.zeros(len(likenesses), bool)
    signs, others = (
        np.unpackbits(side, axis=1) * np.float32(2) - 1
        for side in (likenesses, known[known.any(1)])
    )
    step = COMPARISONS_AT_ONCE // (len(others) + 1) + 1
    for start in range(0, len(signs), step):
        agreement = signs[start : start + step] @ others.T
        found[start : start + step] = (agreement >= signs.shape[1] - 2 * MOST_FLIPPED_BITS).any(1)
    return found


def _rows(split: Split) -> np.ndarray:
    return _as_rows(b"".join(split.marks))


def _as_rows(marks: bytes) -> np.ndarray:
    return np.frombuffer(marks, np.uint8).reshape(-1, 2 * HASH_BYTES + LIKENESS_BYTES)


def _encoded(rows: np.ndarray) -> str:
    return base64.b64encode(b"".join(sorted({row.tobytes() for row in rows}))).decode()


def _decoded(text: str) -> np.ndarray:
    return _as_rows(base64.b64decode(text))
