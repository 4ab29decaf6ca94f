"""Larger inputs for the commands, made from a real set."""

import itertools
from pathlib import Path

from PIL import Image

from model.data import layout
from model.data.folders import image_files, read_all
from model.data.images import open_image
from model.data.pairing import pair_by_name

SCAN_SIDE = 4000


def pairs_of(data: Path, split: str) -> list[tuple[Path, Path]]:
    found = {(role.split, role.domain): role.folder for role in layout.find_roles(data)}
    return pair_by_name(*(image_files(found[split, domain]) for domain in layout.DOMAINS))


def write_copies(data: Path, folder: Path, copies: int, side: int | None = None) -> None:
    """Each copy is turned a little, so that no two pictures are the same."""
    sources = {}
    for split in "train", "test":
        pairs = pairs_of(data, split)
        for (number, pair), copy in itertools.product(enumerate(pairs), range(copies)):
            for domain, path in zip(layout.DOMAINS, pair, strict=True):
                sources[folder / split / domain / f"{number}-{copy}.jpg"] = path, copy

    def write(target: Path) -> None:
        path, copy = sources[target]
        image = open_image(path).rotate(copy / 2, Image.Resampling.BILINEAR, fillcolor="white")
        if side:
            image = image.resize((side * image.width // image.height, side))
        target.parent.mkdir(parents=True, exist_ok=True)
        image.save(target, quality=90)

    read_all(write, sources)


def write_gallery(photos: Path, folder: Path, count: int) -> None:
    """Links cost a reader as much as copies do."""
    folder.mkdir()
    for number, path in zip(range(count), itertools.cycle(image_files(photos))):
        (folder / f"{number}.jpg").hardlink_to(path)
