"""Checks that files are still those of a study's stored split, however they would pair today."""

import collections
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from model.data.alignment import FRAME, aligned, face_detector
from model.data.dataset import Split
from model.data.folders import image_files, read_each
from model.data.images import open_image, resized
from model.data.inventory import named_roles
from model.data.names import folded
from model.data.source import DataSource

LEAST_CORRELATION = 0.99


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
    if source.align:
        face_detector()

    def rows_shown(path: Path) -> list[int]:
        image, named = open_image(path), rows[folded(path.stem)]
        if not source.align:
            pixels = resized(image, (width, height))
            return [row for row in named if np.array_equal(pixels, stored[row][1])]
        face = aligned(image, str(path))  # Another detector cropped the stored ones.
        return [
            row
            for row in named
            if _correlation_once_overlaid(face, Image.fromarray(stored[row][1])) > LEAST_CORRELATION
        ]

    folders = [role.folder for role in named_roles(root, source)] or [root]
    paths = [path for folder in folders for path in image_files(folder)]
    shown, _ = read_each(rows_shown, [path for path in paths if folded(path.stem) in rows])
    found = collections.Counter(row for matches in shown.values() for row in matches)
    if missing := [name for row, (name, _, _) in enumerate(stored) if row not in found]:
        return f"{missing[0]} has changed or is gone" + f", as have {len(missing) - 1} more" * (
            len(missing) > 1
        )
    sides = collections.defaultdict(list)
    for path, matches in shown.items():
        if matches and found[matches[0]] == 1:  # A folder of spare copies was never read.
            sides[path.parent].append(stored[matches[0]][2] == "test")
    if added := [path for path in paths if path.parent in sides and not shown.get(path)]:
        return f"{added[0]} is new"
    if source.train_count is None and (mixed := [f for f in sides if len(set(sides[f])) > 1]):
        return f"pictures have moved into {mixed[0]}"
    return None


def _correlation_once_overlaid(face: Image.Image, stored: Image.Image) -> float:
    """Of their middles, after the shift, turn and zoom that make the two most alike."""
    from scipy import ndimage, optimize

    moving, fixed = (
        ndimage.gaussian_filter(np.asarray(image.convert("L").resize((32, 32)), float), 0.8)
        for image in (face, stored)
    )
    aspect = FRAME[1] / FRAME[0]
    rows, columns = np.mgrid[6:26, 6:26]
    places = columns - 15.5 + 1j * (rows - 15.5) * aspect

    def standard(values: np.ndarray) -> np.ndarray:
        centred = (values - values.mean()).ravel()
        return centred / (np.linalg.norm(centred) or 1)

    def difference(move: np.ndarray) -> np.ndarray:
        to = places * complex(1 + move[0], move[1]) + 16 * complex(move[2], move[3])
        moved = ndimage.map_coordinates(moving, [to.imag / aspect + 15.5, to.real + 15.5], order=2)
        return standard(moved) - standard(fixed[rows, columns])

    return 1 - optimize.least_squares(difference, np.zeros(4), method="lm", ftol=1e-4).cost
