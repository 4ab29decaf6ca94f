"""Writes a dataset's split in CycleGAN's layout, so that other code trains on the same people."""

import csv
import io
from pathlib import Path, PurePosixPath

from model.data.dataset import Dataset, Split
from model.data.folders import image_files, read_all
from model.data.images import encode_image
from model.data.names import folded, name_keys
from model.data.pairs_file import OWN_NAME, SIGNATURE, is_own
from model.data.picture import PictureFile
from model.errors import InputError
from model.outputs import check_replaceable

FOLDERS = {"train": "train", "validation": "val", "test": "test"}


def written_stems(split: Split) -> tuple[list[str], list[str]]:
    """Partners get the photo's name, since other code pairs by equal names or by their order."""
    sketches, photos = (
        ["_".join(PurePosixPath(name).with_suffix("").parts) for name in names]
        for names in (split.sketch_names, split.photo_names)
    )
    count = split.pair_count
    keys = [name_keys([Path(name) for name in n]) for n in (split.sketch_names, split.photo_names)]
    sketch_rows = {key: row for row, key in enumerate(keys[0])}
    if any(sketch_rows.get(key, row) != row for row, key in enumerate(keys[1][:count])):
        # Results named after such a photo would be taken for those of another sketch.
        photos[:count] = [f"{s}_and_{p}" for s, p in zip(sketches, photos[:count], strict=False)]
    taken: set[str] = set()

    def free(stem: str) -> str:
        while folded(stem) in taken:
            stem += "+"
        taken.add(folded(stem))
        return stem

    photos = list(map(free, photos))
    return [*photos[:count], *map(free, sketches[count:])], photos


def write_layout(data: Dataset, folder: Path, force: bool) -> int:
    """Returns the number of images. The dataset's files must still be open."""
    targets: dict[Path, PictureFile] = {}
    rows: list[list[object]] = [[f"# {SIGNATURE}"], ["sketch", "photo", "person", "split"]]
    for name, split in data.splits.items():
        paths = [
            [f"{FOLDERS[name]}{letter}/{stem}.png" for stem in stems]
            for letter, stems in zip("AB", written_stems(split), strict=True)
        ]
        files = [*split.sketch_files, *split.photo_files]
        targets |= {folder / p: file for p, file in zip(paths[0] + paths[1], files, strict=True)}
        count = split.pair_count
        for row, person in enumerate(split.sketch_people):
            rows.append([paths[0][row], paths[1][row] if row < count else "", person, name])
        for row in range(count, len(split.photos)):
            rows.append(["", paths[1][row], split.photo_people[row], name])

    for path in _left_over(folder, targets, force):
        path.unlink()

    def write(path: Path) -> None:
        content = encode_image(targets[path].open(data.aligned), signature=SIGNATURE)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # It may be a link to a picture elsewhere.
        path.write_bytes(content)

    read_all(write, targets)
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    (folder / OWN_NAME).write_text(text.getvalue(), "utf-8", "replace", newline="")
    return len(targets)


def _left_over(folder: Path, targets: dict[Path, PictureFile], force: bool) -> list[Path]:
    """What an earlier split left, which would put its people on both sides of this one."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder after --to")
    ours = [folder / f"{name}{letter}" for name in FOLDERS.values() for letter in "AB"]
    present = [path for part in ours if part.is_dir() for path in image_files(part)]
    sources = {file.path.resolve() for file in targets.values()}
    if any(path.resolve() in sources for path in present) or any(
        source.is_relative_to(folder.resolve()) for source in sources
    ):
        raise InputError(f"{folder} holds the data itself; give another folder after --to")
    for path in folder / OWN_NAME, *present:
        check_replaceable(path, SIGNATURE, force)
    return [path for path in present if path not in targets and is_own(path)]
