"""Divides pictures into training, validation and test sets, keeping each person in one."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from model.data.pairing import person_of
from model.data.source import DataSource
from model.errors import InputError

VALIDATION_SHARE, MOST_VALIDATION_PEOPLE = 0.23, 100
FEWEST_IMAGES = {("train", "sketches"): 4, ("train", "photos"): 4, ("validation", "sketches"): 2}


@dataclass
class Picture:
    path: Path
    folder_split: str
    domain: str
    key: str
    digest: str
    pixels: np.ndarray
    split: str


def assign_splits(pictures: list[Picture], source: DataSource) -> None:
    _refuse_shared_pictures(pictures)
    if source.train_count is not None:
        people = _shuffled_people(pictures, source.split_seed)
        if source.train_count > len(people):
            raise InputError(f"train_count is {source.train_count}; there are {len(people)} people")
        _move(people[: source.train_count], "train")
        _move(people[source.train_count :], "test")
    if not any(picture.split == "validation" for picture in pictures):
        people = _shuffled_people([p for p in pictures if p.split == "train"], source.split_seed)
        drawn = [person for person in people if any(p.domain == "sketches" for p in person)]
        usual = min(max(2, round(VALIDATION_SHARE * len(drawn))), MOST_VALIDATION_PEOPLE)
        _move(drawn[: source.validation_count or usual], "validation")
    for (split, domain), fewest in FEWEST_IMAGES.items():
        count = sum(p.split == split and p.domain == domain for p in pictures)
        if count < fewest:
            raise InputError(
                f"too few images: {count} {split} {domain} once validation is set aside, and "
                f"{fewest} are needed"
            )


def _refuse_shared_pictures(pictures: list[Picture]) -> None:
    seen: dict[str, Picture] = {}
    for picture in pictures:
        first = seen.setdefault(picture.digest, picture)
        if first.split != picture.split:
            raise InputError(
                f"{first.path} ({first.split}) and {picture.path} ({picture.split}) are the same "
                "picture; remove one"
            )


def _shuffled_people(pictures: list[Picture], seed: int) -> list[list[Picture]]:
    """Names that share a picture are one person. Hashes order them alike on every NumPy."""
    names = [f"{picture.folder_split}/{person_of(picture.key)}" for picture in pictures]
    same_as: dict[str, str] = {}

    def person(name: str) -> str:
        while same_as.setdefault(name, name) != name:
            name = same_as[name]
        return name

    first_name_of: dict[str, str] = {}
    for name, picture in zip(names, pictures, strict=True):
        same_as[person(name)] = person(first_name_of.setdefault(picture.digest, name))
    people: dict[str, list[Picture]] = {}
    for name, picture in zip(names, pictures, strict=True):
        people.setdefault(person(name), []).append(picture)
    order = sorted(people, key=lambda name: hashlib.sha256(f"{seed}/{name!a}".encode()).digest())
    return [people[name] for name in order]


def _move(people: list[list[Picture]], split: str) -> None:
    for person in people:
        for picture in person:
            picture.split = split
