"""Pairs two lists of files by their names and subfolders, never by position."""

import collections
import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

import numpy as np

from model.data.name_rules import Names, pair_names
from model.data.names import name_keys, public_people, subfolder_key
from model.errors import InputError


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
        for row, partner in pair_names(group, refuse):
            keys[0][row] = keys[1][partner] + ("" if may_pair(row, partner) else " alone")
    return keys[0], keys[1]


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
