"""Works out which folder holds which split's sketches and photos."""

import collections
import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from model.data.folders import image_files, visible_entries
from model.errors import InputError

SPLITS = ("train", "validation", "test")
DOMAINS = ("sketches", "photos")
SIDE_BY_SIDE = "side by side"
MAX_DEPTH = 4

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    # What these two mean depends on the other folders.
    **dict.fromkeys(("dev", "development"), "dev"),
    **dict.fromkeys(("eval", "evaluation"), "eval"),
}
_DOMAIN_WORDS = {
    "sketch": "sketches",
    "sketches": "sketches",
    "photo": "photos",
    "photos": "photos",
}
_SET_WORDS = ("cuhk", "cufs", "cufsf", "ar", "xm2vts", "feret", "fs2k")
_FILLERS = ("cropped", "images", "set", "a", "b")
_WORDS = "|".join(sorted([*_SPLIT_WORDS, *_DOMAIN_WORDS, *_SET_WORDS, *_FILLERS], key=len)[::-1])
# Folders so named are no further people: they hold the same ones again, or a split of their own.
_NOT_A_SET = re.compile(
    r"(?<![a-z])(originals?|raw|cropped|aligned|resized|augmented|backup|copy|old|results?|outputs?"
    r"|generated|fake|hold.?out|held.?out|unseen|probe|gallery|query|train|test|val)(?![a-z])"
)


@dataclass(frozen=True)
class Role:
    folder: Path
    split: str | None
    """None where no folder's name says."""
    domain: str
    """One of DOMAINS, or SIDE_BY_SIDE."""
    set_name: str = ""
    """Tells several data sets in one folder apart."""


def find_roles(root: Path, a_is_sketch: bool = True) -> list[Role]:
    letters = dict(zip("ab" if a_is_sketch else "ba", DOMAINS, strict=True))
    found = list(_search(Role(root, None, ""), _DOMAIN_WORDS | letters, 0))
    roles = [role for role in found if role.domain] or [
        dataclasses.replace(role, domain=SIDE_BY_SIDE) for role in found
    ]
    if not roles and len({path.parent for path in image_files(root)}) == 1:
        roles = [Role(root, None, SIDE_BY_SIDE)]
    for domain in DOMAINS:
        if not any(role.domain in (domain, SIDE_BY_SIDE) for role in roles):
            raise InputError(
                f"found no {domain} in {root}; it needs folders of images such as sketches/ and "
                "photos/, train/sketches and train/photos, or trainA and trainB, or name them "
                "under data.folders"
            )
    return _as_sets(_with_usual_splits(roles))


def _search(above: Role, domain_words: dict[str, str], depth: int) -> Iterator[Role]:
    """Yields a split's folder that has no folders of sketches or photos without a domain."""
    children = [entry for entry in visible_entries(above.folder) if entry.is_dir()]
    named = {child: _meaning(child.name, domain_words) for child in children}
    # Below a folder such as photos/, only a missing split is still looked for.
    narrows = any((s and not above.split) or (d and not above.domain) for s, d, _ in named.values())
    below: list[Role] = []
    if (narrows or not above.domain) and depth < MAX_DEPTH:
        for child, (split, domain, set_name) in named.items():
            set_name = "/".join(filter(None, (above.set_name, set_name)))
            role = Role(child, split or above.split, domain or above.domain, set_name)
            below += _search(role, domain_words, depth + 1)
    if any(role.domain for role in below) or not (above.domain or above.split):
        yield from below
    elif image_files(above.folder):
        yield above


def _meaning(name: str, domain_words: dict[str, str]) -> tuple[str | None, str | None, str]:
    letters = re.sub(r"[\s_-]", "", name.casefold())
    words = re.findall(_WORDS, letters)
    splits = [_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS]
    domains = [domain_words[word] for word in words if word in domain_words]
    split, domain = (found[0] if len(found) == 1 else None for found in (splits, domains))
    by_chance = "ar" in words and not re.search(r"(?<![a-z])ar(?![a-z])", name.casefold())  # bar
    if "".join(words) != letters or by_chance or not (split or domain):
        return None, None, name
    return split, domain, "".join(word for word in words if word in _SET_WORDS)


def _with_usual_splits(roles: list[Role]) -> list[Role]:
    present = {role.split or "train" for role in roles}
    usual: dict[str | None, str] = {
        "dev": "validation" if "train" in present else "train",
        "eval": "validation" if "test" in present else "test",
    }
    return [dataclasses.replace(role, split=usual.get(role.split, role.split)) for role in roles]


def _as_sets(roles: list[Role]) -> list[Role]:
    """Several folders have one role only as parts of whole data sets that lie side by side."""
    rivals = collections.defaultdict(list)
    for role in roles:
        rivals[role.split or "train", role.domain].append(role)
    if all(len(found) == 1 for found in rivals.values()):
        return [dataclasses.replace(role, set_name="") for role in roles]
    domains = collections.defaultdict(set)
    for role in roles:
        domains[role.set_name].add(role.domain)
    wrapper = len(Path(os.path.commonpath(list(domains))).parts)
    names = {name: "/".join(Path(name).parts[wrapper:]) for name in domains}
    common = set.intersection(*(set(Path(name).parts) for name in domains))
    for (split, domain), found in rivals.items():
        firsts: dict[str, Role] = {}
        for role in found if len(found) > 1 else []:
            name, twin = names[role.set_name], firsts.setdefault(role.set_name, role)
            whole = domains[role.set_name] in ({*DOMAINS}, {SIDE_BY_SIDE})
            own_words = " ".join(set(Path(name).parts) - common).casefold()
            if twin != role or not name or not whole or _NOT_A_SET.search(own_words):
                other = next(other for other in (twin, *found) if other != role)
                first, second = sorted((other.folder, role.folder))
                lacks = f", and {name} has only {domain}" * bool(name and not whole)
                raise InputError(
                    f"both {first} and {second} look like the {split} {domain}{lacks}; "
                    "move one away, or name the folders one by one under data.folders"
                )
    return [dataclasses.replace(role, set_name=names[role.set_name]) for role in roles]
