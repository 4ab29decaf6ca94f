"""Checks that files are still those of a study's stored split, however they would pair today."""

import collections
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from model.data.alignment import aligned, face_detector
from model.data.dataset import Split
from model.data.folders import image_files, read_each
from model.data.images import open_image, resized
from model.data.inventory import named_roles
from model.data.names import folded
from model.data.source import DataSource

LEAST_CORRELATION, LEEWAY = 0.8, 0.03


def change_in_pictures(root: Path, source: DataSource, splits: dict[str, Split]) -> str | None:
    """The first difference, in words."""
    stored = [
        (name, pixels, split_name)
        for split_name, split in splits.items()
        for names, images in (
            (split.sketch_names, split.sketches),
            (split.photo_names, split.photos),
        )
        for name, pixels in zip(names, images, strict=True)
    ]
    rows = collections.defaultdict(list)
    for row, (name, _, _) in enumerate(stored):
        rows[folded(PurePath(name).stem)].append(row)
    height, width = stored[0][1].shape[:2]
    outlines = np.array([_outline(pixels) for _, pixels, _ in stored] if source.align else [])
    if source.align:
        face_detector()

    def rows_shown(path: Path) -> list[int]:
        image, named = open_image(path), rows[folded(path.stem)]
        if not source.align:
            pixels = resized(image, (width, height))
            return [row for row in named if np.array_equal(pixels, stored[row][1])]
        # Another detector cropped the stored faces, so no face may be more like this one.
        likeness = outlines @ _outline(resized(aligned(image, str(path)), (width, height)))
        least = max(LEAST_CORRELATION, likeness.max() - LEEWAY)
        return [row for row in named if likeness[row] >= least]

    folders = [role.folder for role in named_roles(root, source)] or [root]
    paths = [path for folder in folders for path in image_files(folder)]
    shown, _ = read_each(rows_shown, [path for path in paths if folded(path.stem) in rows])
    found = {row for matches in shown.values() for row in matches}
    if missing := [name for row, (name, _, _) in enumerate(stored) if row not in found]:
        return f"{missing[0]} has changed or is gone" + f", as have {len(missing) - 1} more" * (
            len(missing) > 1
        )
    sides = collections.defaultdict(list)
    for path, matches in shown.items():
        if matches:
            sides[path.parent].append(stored[matches[0]][2] == "test")
    if added := [path for path in paths if path.parent in sides and not shown.get(path)]:
        return f"{added[0]} is new"
    if source.train_count is None and (mixed := [f for f in sides if len(set(sides[f])) > 1]):
        return f"pictures have moved into {mixed[0]}"
    return None


def _outline(pixels: np.ndarray) -> np.ndarray:
    """Of length 1, so that a product of two is their correlation."""
    small = np.asarray(Image.fromarray(pixels).resize((12, 12), Image.Resampling.BILINEAR), float)
    small = (small - small.mean()).ravel()
    return small / (np.linalg.norm(small) or 1)
