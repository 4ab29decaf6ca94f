"""Pairs two lists of files by name, never by position.

Equal names pair first. Each looser rule then sees only what is left, and counts only if it
explains much of that, so that a chance likeness of two names makes no pair.
"""

import collections
import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath

import numpy as np

from model.data.names import name_keys, public_people, subfolder_key, without_artist_letter
from model.errors import InputError

Names = dict[int, str]
"""By the file's place in its list."""

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_LEADING_NUMBER = re.compile(r"\D*\d+")
_KINDS_OF_PICTURE = {
    *("sketch", "sketches", "sk", "skt", "s", "drawing", "draw", "pencil", "artist", "composite"),
    *("photo", "photos", "ph", "p", "image", "img", "im", "picture", "pic", "face", "mugshot"),
    *("a", "b", "real", "gt", "target", "input", "fake", "generated", "gen", "output", "out"),
    *("pred", "result", "drawn", "drw", "art", "line", "portrait", "photograph", "pho", "mug"),
    *("subject", "person", "id", "frontal", "hand", "forensic", "viewed", "cropped", "aligned"),
}
_SEXES = {"f", "m", "w", "female", "male", "woman", "man", "women", "men"}


def pairing_keys(
    first: Sequence[PurePath], second: Sequence[PurePath], roots: tuple[Path, Path]
) -> tuple[list[str], list[str]]:
    """A key for each file, equal for partners and for no others. Paths are relative to `roots`."""
    sides = first, second

    def refuse(side: int, one: int, other: int) -> InputError:
        return InputError(
            f"{roots[side] / sides[side][one]} and {roots[side] / sides[side][other]} have the "
            "same name for pairing; rename or remove one, or list the pairs in data.pairs"
        )

    names = [name_keys(paths) for paths in sides]
    folders = [[subfolder_key(path) for path in paths] for paths in sides]
    known = [set(found) for found in folders]
    repeats = any(len(set(found)) < len(found) for found in names)
    groups: dict[str, tuple[Names, Names]] = collections.defaultdict(lambda: ({}, {}))
    for side in 0, 1:
        elsewhere = set(names[1 - side])
        firsts: dict[tuple[str, str], int] = {}
        homeless: dict[str, int] = {}
        for row, (folder, name) in enumerate(zip(folders[side], names[side], strict=True)):
            if firsts.setdefault((folder, name), row) != row:
                raise refuse(side, firsts[folder, name], row)
            undecided = name in elsewhere and folder not in known[1 - side]
            if undecided and homeless.setdefault(name, row) != row:
                raise refuse(side, homeless[name], row)
            groups[folder if repeats else ""][side][row] = name

    def may_pair(row: int, partner: int) -> bool:
        """Not across subfolders, where the two sides have subfolders of the same names."""
        one, other = folders[0][row], folders[1][partner]
        return one == other or not (one and other) or not (one in known[1] or other in known[0])

    keys = [
        [f"{f}/{name}" if repeats and f else name for f, name in zip(*found, strict=True)]
        for found in zip(folders, names, strict=True)
    ]
    for group in groups.values():
        for row, partner in _pair_names(group, refuse):
            keys[0][row] = keys[1][partner] + ("" if may_pair(row, partner) else " alone")
    return keys[0], keys[1]


def _pair_names(
    names: tuple[Names, Names], refuse: Callable[[int, int, int], InputError]
) -> list[tuple[int, int]]:
    left, pairs = [dict(found) for found in names], []
    fewest = min(2, *map(len, names))
    for rule in _as_written, _as_drawn, _varying_part, _leading_number:
        if not all(left):
            break
        rows: list[dict[str, list[int]]] = [collections.defaultdict(list) for _ in left]
        for found, keyed in zip(rows, rule(*left), strict=True):
            for row, key in keyed.items():
                found[key].append(row)
        shared = [key for key in rows[0] if key in rows[1]]
        is_guess = rule in (_varying_part, _leading_number)
        if is_guess and len(shared) < max(fewest, min(map(len, left)) / 2):
            continue
        for key in shared:
            for side in 0, 1:
                if len(rows[side][key]) > 1:
                    raise refuse(side, *rows[side][key][:2])
                del left[side][rows[side][key][0]]
            pairs.append((rows[0][key][0], rows[1][key][0]))
    return pairs


def _as_written(first: Names, second: Names) -> list[Names]:
    return [first, second]


def _as_drawn(first: Names, second: Names) -> list[Names]:
    return [{row: without_artist_letter(n) for row, n in side.items()} for side in (first, second)]


def _varying_part(first: Names, second: Names) -> list[Names]:
    """Drops separators, leading zeros and the words that nearly all names of a side share."""
    sides = [
        {row: _TOKEN.findall(without_artist_letter(name)) for row, name in side.items()}
        for side in (first, second)
    ]
    constant = [_constant_words(list(side.values())) for side in sides]
    sexed = all(any(_SEXES.intersection(tokens) for tokens in side.values()) for side in sides)
    kept = (constant[0] & constant[1]) | (_SEXES if sexed else set())
    dropped = [words - kept for words in constant]
    keyed = [
        {
            row: " ".join(token.lstrip("0") or "0" for token in tokens if token not in words)
            for row, tokens in side.items()
        }
        for side, words in zip(sides, dropped, strict=True)
    ]
    found = [set(side.values()) for side in keyed]
    # Any two numbered folders agree this far, so two of three further signs are asked for.
    irregular = not all(map(_is_running_count, found))
    as_many = max(map(len, found)) - len(found[0] & found[1]) <= max(1, len(found[0]) / 5)
    # A word after the number describes the picture; one before it may name another series.
    same_series = all(
        words & _before_last_number(side.values()) <= _KINDS_OF_PICTURE
        for side, words in zip(sides, dropped, strict=True)
    )
    if irregular + as_many + same_series < 2:
        return [{}, {}]
    return [{row: key for row, key in side.items() if key} for side in keyed]


def _constant_words(names: list[list[str]]) -> set[str]:
    counts = collections.Counter(word for tokens in names for word in set(tokens))
    constant = {word for word, n in counts.items() if n >= 0.9 * len(names) and word.isalpha()}
    return constant if len(names) > 1 else constant & _KINDS_OF_PICTURE


def _before_last_number(names: Iterable[list[str]]) -> set[str]:
    return {word for tokens in names for word in itertools.dropwhile(str.isalpha, tokens[::-1])}


def _is_running_count(keys: set[str]) -> bool:
    """Whether the number that varies most goes up in even steps, but for some gaps."""
    columns = itertools.zip_longest(*(re.findall(r"\d+", key) for key in keys))
    numbers = max(({int(n) for n in column if n} for column in columns), key=len, default=set())
    steps = collections.Counter(b - a for a, b in itertools.pairwise(sorted(numbers)))
    return bool(numbers) and max(steps.values(), default=0) >= steps.total() / 3


def _leading_number(first: Names, second: Names) -> list[Names]:
    """One side's whole name, which ends in a number, begins the other's: 00001, 00001fb010."""
    for short, long in (first, second), (second, first):
        whole = {row: name for row, name in short.items() if _LEADING_NUMBER.fullmatch(name)}
        starts = {
            row: start[0]
            for row, name in long.items()
            if (start := _LEADING_NUMBER.match(name)) and start[0] != name
        }
        if set(whole.values()) & set(starts.values()):
            return [whole, starts] if short is first else [starts, whole]
    return [{}, {}]


def below_common_folder(paths: Sequence[Path]) -> tuple[Path, list[Path]]:
    root = Path(os.path.commonpath([path.parent for path in paths] or [Path()]))
    return root, [path.relative_to(root) for path in paths]


def pair_rows(first: Sequence[Path], second: Sequence[Path]) -> list[tuple[int, int]]:
    """The places of partners in the two lists, in the order of their names."""
    roots, relative = zip(*map(below_common_folder, (first, second)), strict=True)
    keys = pairing_keys(relative[0], relative[1], (roots[0], roots[1]))
    rows, partners = ({key: row for row, key in enumerate(side)} for side in keys)
    return [(rows[key], partners[key]) for key in sorted(rows.keys() & partners.keys())]


def pair_by_name(first: Iterable[Path], second: Iterable[Path]) -> list[tuple[Path, Path]]:
    first, second = list(first), list(second)
    return [(first[row], second[partner]) for row, partner in pair_rows(first, second)]


def number_people(names: list[str]) -> np.ndarray:
    """Equal numbers for the shots of one person. Equal names from two folders are two people."""
    first_shot: dict[str, int] = {}
    people = public_people(name_keys([Path(name) for name in names]))
    return np.array(
        [first_shot.setdefault(person, row) if person else row for row, person in enumerate(people)]
    )


def same_people(first: list[Path], second: list[Path]) -> np.ndarray:
    """Whether each of `first` is named as the same person as each of `second`."""
    keys = [*name_keys(first), *name_keys(second)]
    people = [person or key for person, key in zip(public_people(keys), keys, strict=True)]
    folders = [subfolder_key(p) for side in (first, second) for p in below_common_folder(side)[1]]
    own = collections.Counter(people[len(first) :])
    if len(set(folders[: len(first)]) & set(folders[len(first) :])) > 1:
        people = [f"{f}/{p}" if own[p] > 1 else p for f, p in zip(folders, people, strict=True)]
    named, others = people[: len(first)], people[len(first) :]
    known = set(others)
    # A gallery may hold several photos of a person, so each person stands in it once.
    one_each = list({person: row for row, person in enumerate(others)}.values())
    with contextlib.suppress(InputError):  # Unclear names leave a sketch unscored.
        for row, partner in pair_rows(first, [second[row] for row in one_each]):
            if named[row] not in known:
                named[row] = others[one_each[partner]]
    _, numbers = np.unique([*named, *others], return_inverse=True)
    return numbers[: len(first), None] == numbers[len(first) :]
