"""Works out from their names which pictures show one person."""

import collections
import re
from collections.abc import Iterable
from itertools import combinations

from model.data.names import folded, name_keys, public_people
from model.data.picture import Picture

FEWEST_PEOPLE = 4

_SHOT = re.compile(r"(.*[^\s_-])[\s_-]+\(?0*(\d{1,2})\)?")
_PERSONAL_NAME = re.compile(r"\D*[^\W\d_]{3}\D*")


def name_people_of_sets(pictures: list[Picture]) -> None:
    """Equal names in two sets are two people. Many small sets are really a folder a person."""
    if _are_people(set_name for set_name, _ in {(p.set_name, p.key) for p in pictures}):
        for picture in pictures:
            picture.set_name = ""
    sets = collections.defaultdict(list)
    for picture in pictures:
        sets[picture.set_name].append(picture)
    for set_name, members in sets.items():
        name_people(members, prefix=f"{folded(set_name)}/" * bool(set_name))


def name_people(pictures: list[Picture], prefix: str = "") -> None:
    """Sets `person` and `public_person` in one data set, whose keys begin with `prefix`."""
    keys = sorted({picture.key.removeprefix(prefix) for picture in pictures})
    # Partners bear the photo's name, and that of the sketch may say more.
    own = {p.key: name_keys([p.path])[0] for p in pictures if p.domain == "sketches"}
    names = [key.rpartition("/")[2] for key in keys]
    public = public_people([*names, *(own.get(prefix + key, "") for key in keys)])
    grouped = _by_folder(keys) or _by_shot(keys)
    people = {
        key: public[row] or public[len(keys) + row] or grouped.get(key, key)
        for row, key in enumerate(keys)
    }
    restarts, known = _numbering_restarts(pictures), set(public)
    for picture in pictures:
        person = people[picture.key.removeprefix(prefix)]
        if person in known or is_personal_name(person):
            picture.public_person = person
        elif restarts:
            person = f"{picture.found_in}/{person}"
        picture.person = prefix + person


def is_personal_name(name: str) -> bool:
    """Any set may have a 7 or a face_007, but few have the same ada_lovelace."""
    return bool(_PERSONAL_NAME.fullmatch(name))


def _by_folder(keys: list[str]) -> dict[str, str]:
    """ada/1, ada/2, bob/1: many folders of few pictures are people, and few large ones are not."""
    folders = {key: key.rpartition("/")[0] for key in keys if "/" in key}
    return folders if _are_people(folders.values()) else {}


def _by_shot(keys: list[str]) -> dict[str, str]:
    """ada_1, ada_2, bob_1: a closing number that starts again for each name counts shots."""
    shots = {key: found for key in keys if (found := _SHOT.fullmatch(key))}
    heads = {key: found[1] for key, found in shots.items()}
    with_first = {found[1] for found in shots.values() if int(found[2]) <= 1}
    counts_shots = len(shots) > len(keys) / 2 and len(with_first) > len(set(heads.values())) / 2
    return heads if counts_shots and _are_people(heads.values()) else {}


def _are_people(groups: Iterable[str]) -> bool:
    sizes = collections.Counter(groups)
    return len(sizes) >= max([FEWEST_PEOPLE, *sizes.values()])


def _numbering_restarts(pictures: list[Picture]) -> bool:
    """Then test's 7.png is not train's. One name in both among many that are not is a leak."""
    keys = collections.defaultdict(set)
    for picture in pictures:
        keys[picture.found_in].add(picture.key)
    return any(
        len(one & other) >= min(len(one), len(other)) / 2
        for one, other in combinations(keys.values(), 2)
    )
