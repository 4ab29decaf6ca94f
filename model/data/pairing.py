"""Pairs sketches with photos by name, never by position."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from model.errors import InputError

_DOMAIN_MARK = re.compile(r"^(sketch|photo)[\s_-]*(?=[\d\s_-])|[\s_-]+(sketch|photo|sz1)$")
_LETTER_MARK = re.compile(r"_([ab])$")
_CUFS_REDRAWN = re.compile(r"^([fm])2(?=-\d{3}-\d+)")
_CUFS_SHOT = re.compile(r"^([fmw]\d?-\d{3})-\d+$")


def pairing_keys(paths: Iterable[Path]) -> dict[str, Path]:
    """Each file under the key that it shares with its partner, in the keys' order."""
    keyed: dict[str, Path] = {}
    for path, key in _keys(paths).items():
        if key in keyed:
            raise InputError(f"{keyed[key]} and {path} have the same name for pairing; rename one")
        keyed[key] = path
    return dict(sorted(keyed.items()))


def _keys(paths: Iterable[Path]) -> dict[Path, str]:
    stems = {path: unicodedata.normalize("NFC", path.stem).casefold() for path in paths}
    # 7_A pairs with 7_B only where a whole folder bears one letter; elsewhere it is part of a name.
    letters = {match and match[1] for match in map(_LETTER_MARK.search, stems.values())}
    lettered = letters in ({"a"}, {"b"})
    keys = {}
    for path, stem in stems.items():
        key = _DOMAIN_MARK.sub("", stem[:-2] if lettered else stem).strip(" _-")
        # F2-005-01-sz1 shows f-005-01; f1-005-01 is another.
        keys[path] = _CUFS_REDRAWN.sub(r"\1", key)
    return keys


def pair_by_name(first: Iterable[Path], second: Iterable[Path]) -> list[tuple[Path, Path]]:
    partners = pairing_keys(second)
    return [(path, partners[key]) for key, path in pairing_keys(first).items() if key in partners]


def person_of(key: str) -> str:
    """CUFS names end in the number of the shot. Any other name stands for one person."""
    return _CUFS_SHOT.sub(r"\1", key)


def number_people(names: list[str]) -> np.ndarray:
    """Equal numbers for the shots of one person. Equal names from two folders are two people."""
    keys = _keys(map(Path, names))
    first_shot: dict[str, int] = {}
    return np.array(
        [
            first_shot.setdefault(person_of(key), row) if person_of(key) != key else row
            for row, key in enumerate(keys[Path(name)] for name in names)
        ]
    )


def same_people(first: list[Path], second: list[Path]) -> np.ndarray:
    """Whether each of `first` is named as the same person as each of `second`."""
    keys = _keys(first), _keys(second)
    _, numbers = np.unique(
        [person_of(k) for side in keys for k in side.values()], return_inverse=True
    )
    return numbers[: len(first), None] == numbers[len(first) :]
