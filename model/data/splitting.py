"""Divides pictures into training, validation and test sets, keeping each person in one."""

import hashlib
import re

from model.data.picture import Picture
from model.data.source import DataSource
from model.errors import InputError

VALIDATION_SHARE, MOST_VALIDATION_PEOPLE = 0.23, 100
FEWEST_TRAINING, FEWEST_VALIDATION = 4, 2

_CUFS_SHOT = re.compile(r"^([fmw]\d?-\d{3})-\d+$")


def assign_splits(pictures: list[Picture], source: DataSource, inputs: str) -> None:
    """`inputs` is the domain that validation translates."""
    for picture in pictures:
        picture.split = picture.found_in
    _refuse_on_both_sides(pictures, "digest", "are the same picture; remove one")
    if source.train_count is None:
        advice = "move or remove one, or say who is who in data.pairs"
        _refuse_on_both_sides(pictures, "person", f"are named as the same person; {advice}")
    else:
        if source.paired:
            _refuse_unknown_partners(pictures, listed=bool(source.pairs))
        people = _shuffled_people(pictures, source.split_seed)
        if source.train_count > len(people):
            raise InputError(f"train_count is {source.train_count}; there are {len(people)} people")
        _move(people[: source.train_count], "train")
        _move(people[source.train_count :], "test")
    if not any(picture.split == "validation" for picture in pictures):
        people = _shuffled_people([p for p in pictures if p.split == "train"], source.split_seed)
        drawn = [person for person in people if any(p.domain == inputs for p in person)]
        usual = min(max(2, round(VALIDATION_SHARE * len(drawn))), MOST_VALIDATION_PEOPLE)
        _move(drawn[: source.validation_count or usual], "validation")


def check_counts(pictures: list[Picture], inputs: str) -> None:
    needed = {("train", domain): FEWEST_TRAINING for domain in ("sketches", "photos")}
    for (split, domain), fewest in (needed | {("validation", inputs): FEWEST_VALIDATION}).items():
        count = sum(p.split == split and p.domain == domain for p in pictures)
        if count < fewest:
            raise InputError(
                f"too few images: {count} {split} {domain} once validation is set aside, and "
                f"{fewest} are needed"
            )


def _refuse_on_both_sides(pictures: list[Picture], attribute: str, complaint: str) -> None:
    seen: dict[str, Picture] = {}
    for picture in pictures:
        first = seen.setdefault(getattr(picture, attribute), picture)
        if first.split != picture.split:
            raise InputError(
                f"{first.path} ({first.split}) and {picture.path} ({picture.split}) {complaint}"
            )


def _refuse_unknown_partners(pictures: list[Picture], listed: bool) -> None:
    """A sketch and a photo that did not pair may show one person, whom a draw would part."""
    sketches, photos = (
        {p.person: p for p in pictures if p.domain == domain} for domain in ("sketches", "photos")
    )
    both = sketches.keys() & photos.keys()
    alone = [[side[person] for person in side if person not in both] for side in (sketches, photos)]
    if all(alone) and not listed and min(map(len, alone)) > min(len(both), 1 + len(both) / 20):
        raise InputError(
            f"train_count could put one person's sketch and photo on different sides, as "
            f"{len(alone[0])} sketches pair with no photo (such as {alone[0][0].path.name} and "
            f"{alone[1][0].path.name}); list the pairs in data.pairs, or set data.paired to false "
            "if they show different people"
        )


def group_people(pictures: list[Picture], by_public_name: bool = False) -> list[list[Picture]]:
    """People who share a picture are one. Each group begins with a picture that stands for it."""
    same_as: dict[str, str] = {}

    def root(person: str) -> str:
        while same_as.setdefault(person, person) != person:
            same_as[person] = person = same_as[same_as[person]]
        return person

    first_with: dict[str, str] = {}
    for picture in pictures:
        for shared in filter(None, (picture.digest, picture.public_person * by_public_name)):
            same_as[root(picture.person)] = root(first_with.setdefault(shared, picture.person))
    people: dict[str, list[Picture]] = {}
    for picture in sorted(pictures, key=lambda p: root(p.person) != p.person):
        people.setdefault(root(picture.person), []).append(picture)
    return list(people.values())


def _shuffled_people(pictures: list[Picture], seed: int) -> list[list[Picture]]:
    """Hashes order them alike on every NumPy. What is hashed must stay, or splits would move."""

    def place(person: list[Picture]) -> bytes:
        name = person[0].found_in + "/" + _CUFS_SHOT.sub(r"\1", person[0].key)
        return hashlib.sha256(f"{seed}/{name!a}".encode()).digest()

    # Two sets in one folder may be two versions of one, so equal public names stay together.
    return sorted(group_people(pictures, by_public_name=True), key=place)


def _move(people: list[list[Picture]], split: str) -> None:
    for person in people:
        for picture in person:
            picture.split = split
