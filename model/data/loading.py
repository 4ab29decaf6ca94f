"""From a data source on this machine to a checked dataset."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from model.data import appearance, archives, splitting
from model.data.alignment import aligned, face_detector
from model.data.dataset import Dataset, Split
from model.data.demo import write_demo
from model.data.folders import read_all
from model.data.images import resized
from model.data.inventory import take_inventory
from model.data.layout import DOMAINS, SPLITS
from model.data.pairing import below_common_folder
from model.data.picture import Picture
from model.data.seen import marks_of
from model.data.source import DEMO, DataSource
from model.errors import InputError
from model.size import Size, width_and_height

THUMBNAIL_SIDE = 32


@contextlib.contextmanager
def opened(source: DataSource) -> Iterator[Path]:
    """The folder that holds the data. That of an archive lasts only as long as the block."""
    if source.path is None and not source.folders:
        raise InputError("no data is named; pass --data PATH, or --data demo for synthetic faces")
    root = Path(source.path or ".").expanduser()
    if source.path != DEMO and not root.is_file():
        yield root
        return
    with tempfile.TemporaryDirectory(prefix="hpo-data-") as scratch:
        if source.path == DEMO:
            write_demo(Path(scratch))
        else:
            archives.unpack(root, Path(scratch))
        try:
            yield Path(scratch)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(root))) from error


def load_dataset(source: DataSource, size: Size, inputs: str = "sketches") -> Dataset:
    """`inputs` is the domain that validation translates."""
    with opened(source) as root:
        return load_folder(root, source, size, inputs)


def load_folder(root: Path, source: DataSource, size: Size, inputs: str = "sketches") -> Dataset:
    pictures, roles = _read(root, source, size, source.align)
    splitting.assign_splits(pictures, source, inputs)
    splitting.check_counts(pictures, inputs)
    return _dataset(pictures, roles, source, size, _fingerprint(pictures, source))


def load_test_files(root: Path, source: DataSource) -> Dataset:
    """With thumbnails for pixels. Data without a test split is the test set as a whole."""
    pictures, roles = _read(root, source, THUMBNAIL_SIDE, align=False)
    splitting.assign_splits(pictures, source, "sketches")
    fingerprint = _fingerprint(pictures, source)
    if is_all_test := all(picture.split != "test" for picture in pictures):
        for picture in pictures:
            picture.split = "test"
    return _dataset(pictures, roles, source, THUMBNAIL_SIDE, fingerprint, is_all_test)


def _read(
    root: Path, source: DataSource, size: Size, align: bool
) -> tuple[list[Picture], list[tuple[str, str]]]:
    if align:
        face_detector()
    inventory = take_inventory(root, source)
    in_file: dict[Path, list[Picture]] = {}
    for picture in inventory.pictures:
        in_file.setdefault(picture.path, []).append(picture)

    def read(path: Path) -> None:
        for picture in in_file[path]:
            image = picture.file.open()
            # Before aligning, whose last bits differ from machine to machine.
            picture.digest = hashlib.sha256(image.tobytes()).hexdigest()
            picture.likeness = appearance.likeness(image)
            image = aligned(image, str(path)) if align else image
            picture.size, picture.pixels = image.size, resized(image, size)

    read_all(read, in_file)
    appearance.check_roles(inventory.pictures, source.colour_sketches)
    return inventory.pictures, inventory.roles


def _fingerprint(pictures: list[Picture], source: DataSource) -> str:
    content: list[object] = [*sorted((p.split, p.domain, p.key, p.digest) for p in pictures)]
    content += ["aligned"] * source.align
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _dataset(
    pictures: list[Picture],
    roles: list[tuple[str, str]],
    source: DataSource,
    size: Size,
    fingerprint: str,
    is_all_test: bool = False,
) -> Dataset:
    carved = source.train_count is not None or all(p.found_in != "validation" for p in pictures)
    groups = enumerate(splitting.group_people(pictures))
    people = {picture.person: number for number, group in groups for picture in group}
    names = _names(pictures, carved)
    train, validation, test = (
        _gather([p for p in pictures if p.split == name], size, names, people) for name in SPLITS
    )
    return Dataset(
        train,
        validation,
        test,
        fingerprint,
        synthetic=source.path == DEMO,
        validation_is_carved=carved,
        aligned=source.align,
        paired=source.paired,
        roles=roles,
        is_all_test=is_all_test,
    )


def _names(pictures: list[Picture], carved: bool) -> dict[Path, str]:
    """File names, or paths if two files that are listed together have one name."""
    listed: dict[tuple[str, str, str], Path] = {}
    paths = [picture.path for picture in pictures]
    for p in pictures:
        split = "train" if carved and p.split == "validation" else p.split
        if listed.setdefault((split, p.domain, p.path.name), p.path) != p.path:
            relative = below_common_folder(paths)[1]
            return {path: name.as_posix() for path, name in zip(paths, relative, strict=True)}
    return {path: path.name for path in paths}


def _gather(
    pictures: list[Picture], size: Size, names: dict[Path, str], people: dict[str, int]
) -> Split:
    keyed = [{(p.found_in, p.key): p for p in pictures if p.domain == d} for d in DOMAINS]
    paired = keyed[0].keys() & keyed[1].keys()
    sides = [[side[k] for k in (*sorted(paired), *sorted(side.keys() - paired))] for side in keyed]
    sketches, photos = sides
    shape = -1, *width_and_height(size)[::-1], 3
    return Split(
        sketches=np.array([p.pixels for p in sketches], np.uint8).reshape(shape),
        photos=np.array([p.pixels for p in photos], np.uint8).reshape(shape),
        sketch_names=[names[p.path] for p in sketches],
        photo_names=[names[p.path] for p in photos],
        pair_count=len(paired),
        sketch_people=[people[p.person] for p in sketches],
        photo_people=[people[p.person] for p in photos],
        sketch_sizes=[p.size for p in sketches],
        photo_sizes=[p.size for p in photos],
        sketch_files=[p.file for p in sketches],
        photo_files=[p.file for p in photos],
        marks=[marks_of(p) for p in (*sketches, *photos)],
    )
