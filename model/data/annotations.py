"""FS2K's way to give a split: anno_train.json and anno_test.json list the photos."""

import json
from pathlib import Path

from model.data.names import folded
from model.errors import InputError

FILES = {"anno_train.json": "train", "anno_val.json": "validation", "anno_test.json": "test"}


def annotation_files(photos: Path, root: Path) -> dict[Path, str]:
    """Those nearest above the folder of photos, with their splits."""
    for folder in photos.parents:
        if not folder.is_relative_to(root):
            break
        if found := {folder / n: split for n, split in FILES.items() if (folder / n).is_file()}:
            return found
    return {}


def annotated_splits(
    files: dict[Path, str], folder: Path, paths: list[Path]
) -> dict[Path, str | None]:
    """The split of each photo in `folder`, None for those in no list. Empty without lists."""
    if not files:
        return {}
    photos = [path.relative_to(folder) for path in paths]
    listed: dict[str, Path] = {}
    for path in files:
        for name in _image_names(path):
            if listed.setdefault(name, path) != path:
                raise InputError(f"both {listed[name]} and {path} list {name}; remove it from one")
    found = [
        listed.get(folded(photo.with_suffix("").as_posix())) or listed.get(folded(photo.as_posix()))
        for photo in photos
    ]
    if unused := set(listed.values()) - set(found):
        raise InputError(
            f"{min(unused)} lists none of the photos, which have names such as "
            f"{photos[0].with_suffix('').as_posix()}; mend it or move it away"
        )
    return {path: files[by] if by else None for path, by in zip(paths, found, strict=True)}


def _image_names(path: Path) -> list[str]:
    try:
        entries = json.loads(path.read_bytes())
        return [folded(entry["image_name"]).replace("\\", "/") for entry in entries]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(
            f'{path} is no list of entries such as {{"image_name": "photo1/image0001"}} '
            f"({type(error).__name__}: {error})"
        ) from None
