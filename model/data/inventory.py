"""Lists a data set's pictures with their roles, partners and people, without reading any."""

import collections
import contextlib
from dataclasses import dataclass
from pathlib import Path

from model.data import annotations, pairs_file
from model.data.folders import files_below, image_files, is_image
from model.data.layout import DOMAINS, SIDE_BY_SIDE, SPLITS, Role, find_roles
from model.data.names import folded
from model.data.pairing import pairing_keys
from model.data.people import name_people
from model.data.picture import Picture, PictureFile
from model.data.source import DataSource
from model.errors import InputError

MOST_LISTED = 3


@dataclass(frozen=True)
class Inventory:
    pictures: list[Picture]
    roles: list[tuple[str, str]]
    """For people to read: each role, and the folder or file that has it."""


def data_files(folder: Path) -> list[Path]:
    """All that must travel with a folder for it to be read the same."""
    lists = {*annotations.FILES, pairs_file.OWN_NAME}
    return [path for path in files_below(folder) if is_image(path) or folded(path.name) in lists]


def named_roles(root: Path, source: DataSource) -> list[Role]:
    return [
        Role(root / Path(folder).expanduser(), split, domain)
        for split, named in source.folders.items()
        for domain, folder in named.items()
    ]


def take_inventory(root: Path, source: DataSource) -> Inventory:
    if not source.folders and not root.is_dir():
        raise InputError(f"there is no folder or archive {root}")
    everything = [] if source.folders else image_files(root)
    listing = _pairs_file(root, source, everything)
    roles = named_roles(root, source)
    # A list of pairs needs no folders of known names.
    with contextlib.suppress(*[InputError] * bool(listing)):
        roles = roles or find_roles(root, source.a_is == "sketch")
    roles = [role for role in roles if not (listing and role.domain == SIDE_BY_SIDE)]
    roles.sort(key=lambda r: (r.set_name, SPLITS.index(r.split or "train"), r.domain == "photos"))
    files = {role: image_files(role.folder) for role in roles}
    if empty := [role.folder for role in roles if not files[role]]:
        raise InputError(f"there are no images in {empty[0]}")

    shown = [(_role_name(role, source), _below(role.folder, root).as_posix()) for role in roles]
    role_of = {path: role for role in roles for path in files[role]}
    everything = everything or list(role_of)
    if listing:
        within = {
            path: _below(path, root if path.is_relative_to(root) else role_of[path].folder)
            for path in everything
        }
        pictures = pairs_file.read_pairs(listing, within, role_of)
        shown.append(("pairs and people", listing.name))
    else:
        pictures = []
        for set_name in dict.fromkeys(role.set_name for role in roles):
            own = {role: found for role, found in files.items() if role.set_name == set_name}
            pictures += _pictures_of_set(own, root, source, shown)
    if unused := sorted(set(everything) - {picture.path for picture in pictures}):
        shown.append(("not used", _summary(unused, root)))
    # The order decides which name stands for people who share a picture, and so the split.
    pictures.sort(key=lambda p: (p.found_in, p.domain, p.key))
    return Inventory(pictures, shown)


def _pairs_file(root: Path, source: DataSource, images: list[Path]) -> Path | None:
    if source.pairs:
        return Path(source.pairs).expanduser()
    if not (images and source.paired):
        return None
    folders = [folder for folder in images[0].parents if folder.is_relative_to(root)]
    for folder in folders:  # An archive may have a folder of its own around the data.
        path = folder / pairs_file.OWN_NAME
        if pairs_file.is_own(path) and all(p.is_relative_to(folder) for p in images):
            return path
    return None


def _pictures_of_set(
    files: dict[Role, list[Path]], root: Path, source: DataSource, shown: list[tuple[str, str]]
) -> list[Picture]:
    set_name = next(iter(files)).set_name
    pictures = []
    for split in SPLITS:
        roles = {role.domain: role for role in files if (role.split or "train") == split}
        if not roles:
            continue
        sides = [roles.get(domain) or roles.get(SIDE_BY_SIDE) for domain in DOMAINS]
        folders = [role.folder if role else root for role in sides]
        names = [[p.relative_to(r.folder) for p in files[r]] if r else [] for r in sides]
        lists = {}
        if (photos := roles.get("photos")) and photos.split is None:
            lists = annotations.annotation_files(photos.folder, root)
        keys = [
            [f"{d}/{p.as_posix()}" for p in side] for d, side in zip(DOMAINS, names, strict=True)
        ]
        partners = keys
        if source.paired or lists:
            partners = list(pairing_keys(names[0], names[1], (folders[0], folders[1])))
        splits: dict[str, str | None] = collections.defaultdict(lambda: None)
        if lists:
            splits.update(
                zip(partners[1], annotations.annotated_splits(lists, names[1]), strict=True)
            )
            shown += [(f"{s} list", _below(path, root).as_posix()) for path, s in lists.items()]
        for side, domain in enumerate(DOMAINS):
            half = None if domain in roles else side if source.a_is == "sketch" else 1 - side
            for name, key, shared in zip(names[side], keys[side], partners[side], strict=True):
                if found_in := splits[shared] if lists else split:
                    file = PictureFile(folders[side] / name, half)
                    pictures.append(
                        Picture(file, found_in, domain, shared if source.paired else key)
                    )
    if source.paired:
        name_people(pictures)
    for picture in pictures:
        picture.person = picture.person or f"{picture.found_in}/{picture.key}"
        if set_name:
            picture.set_name, picture.key = set_name, f"{folded(set_name)}/{picture.key}"
            picture.person = f"{set_name}/{picture.person}"
    return pictures


def _role_name(role: Role, source: DataSource) -> str:
    held = role.domain
    if held == SIDE_BY_SIDE:
        held = "sketch left, photo right" if source.a_is == "sketch" else "photo left, sketch right"
    return " ".join(filter(None, (role.set_name, role.split, held)))


def _below(path: Path, root: Path) -> Path:
    return path.relative_to(root) if path.is_relative_to(root) else path


def _summary(paths: list[Path], root: Path) -> str:
    counts = collections.Counter(_below(path.parent, root).as_posix() for path in paths)
    listed = [f"{count} in {folder}" for folder, count in counts.most_common(MOST_LISTED)]
    listed += ["..."] * (len(counts) > MOST_LISTED)
    return f"{len(paths)} image{'s' * (len(paths) > 1)}: {', '.join(listed)}"
