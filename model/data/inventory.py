"""Lists a data set's pictures with their roles, partners and people, without reading any."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from model.data import annotations, pairs_file
from model.data.folders import files_below, image_files, is_image
from model.data.layout import DOMAINS, SIDE_BY_SIDE, SPLITS, Role, find_roles
from model.data.names import folded
from model.data.pairing import pairing_keys
from model.data.people import name_people_of_sets
from model.data.picture import Picture, PictureFile
from model.data.source import DataSource
from model.errors import InputError

MOST_LISTED, MOST_ROLES = 3, 24

Files = dict[Role, list[Path]]
Annotated = dict[Path, str | None]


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
    if len(shown) > MOST_ROLES:
        shown[MOST_ROLES:] = [("and so on", f"{len(shown) - MOST_ROLES} more folders")]
    annotated: Annotated = {}
    for role in roles:
        if role.domain == "photos" and role.split is None:
            lists = annotations.annotation_files(role.folder, root)
            annotated |= annotations.annotated_splits(lists, role.folder, files[role])
            shown += [
                (f"{role.set_name} {split} list".strip(), _below(path, root).as_posix())
                for path, split in lists.items()
            ]
    everything = everything or [path for role in roles for path in files[role]]
    if listing:
        pictures = _listed_pictures(listing, everything, files, annotated, root)
        shown.append(("pairs and people", listing.name))
    else:
        pictures = _named_pictures(files, annotated, source)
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


def _listed_pictures(
    listing: Path, images: list[Path], files: Files, annotated: Annotated, root: Path
) -> list[Picture]:
    roles = {
        path: dataclasses.replace(role, split=annotated.get(path) or role.split)
        for role, paths in files.items()
        for path in paths
    }
    within = {p: _below(p, root if p.is_relative_to(root) else roles[p].folder) for p in images}
    return pairs_file.read_pairs(listing, within, roles)


def _named_pictures(files: Files, annotated: Annotated, source: DataSource) -> list[Picture]:
    parts: dict[tuple[str, str], dict[str, Role]] = collections.defaultdict(dict)
    for role in files:
        parts[role.set_name, role.split or "train"][role.domain] = role
    pictures = [
        picture
        for roles in parts.values()
        for picture in _pictures_of_part(roles, files, annotated, source)
    ]
    if source.paired:
        name_people_of_sets(pictures)
    for picture in pictures:
        picture.person = picture.person or f"{picture.found_in}/{picture.key}"
    return pictures


def _pictures_of_part(
    roles: dict[str, Role], files: Files, annotated: Annotated, source: DataSource
) -> Iterator[Picture]:
    """Of one set's folders for one split. A sketch goes where a list puts its photo."""
    sides = [roles.get(domain) or roles.get(SIDE_BY_SIDE) for domain in DOMAINS]
    paths = [files[role] if role else [] for role in sides]
    folders = [role.folder if role else Path() for role in sides]
    names = [[path.relative_to(folders[side]) for path in paths[side]] for side in (0, 1)]
    is_annotated = any(path in annotated for path in paths[1])
    keys: Sequence[list[str]] = [[str(path) for path in side] for side in paths]
    if source.paired or is_annotated:
        keys = pairing_keys(names[0], names[1], (folders[0], folders[1]))
    listed = {key: annotated.get(path) for key, path in zip(keys[1], paths[1], strict=True)}
    for side, (domain, role) in enumerate(zip(DOMAINS, sides, strict=True)):
        if role is None:
            continue
        half = None if domain in roles else side if source.a_is == "sketch" else 1 - side
        for path, name, key in zip(paths[side], names[side], keys[side], strict=True):
            if split := listed.get(key) if is_annotated else role.split or "train":
                key = key if source.paired else f"{domain}/{name.as_posix()}"
                key = f"{folded(role.set_name)}/{key}" if role.set_name else key
                yield Picture(PictureFile(path, half), split, domain, key, role.set_name)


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
