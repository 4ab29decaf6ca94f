"""What can be told from a picture's pixels: its colour, and whether it is a copy of another."""

import numpy as np
from PIL import Image

from model.data.picture import Picture, PictureFile
from model.errors import InputError

MOST_SAMPLED = 64
IN_COLOUR, WITHOUT_COLOUR, DEEPEST_PAPER_TINT = 3.0, 1.5, 45.0

LIKENESS_BYTES = 24
_SIDE, _FREQUENCIES = 64, 24
FAINTEST = 150  # Real faces give 290 or more.
_COSINES = np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(_SIDE) + 0.5) * np.pi / _SIDE)
# The coarsest patterns are alike in all faces, and the finest do not survive resizing.
_PATTERNS = np.argsort(np.add.outer(*[np.arange(_FREQUENCIES)] * 2), None, "stable")[66:258]


def likeness(image: Image.Image) -> bytes:
    """A perceptual hash: resizing or saving again flips few of its bits.

    Zero for a blank or a symmetric drawing, too many of whose bits would be chance.
    """
    grey = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), float)
    strengths = (_COSINES @ grey @ _COSINES.T).ravel()[_PATTERNS]
    return np.packbits((strengths > 0) & (np.quantile(abs(strengths), 0.25) > FAINTEST)).tobytes()


def check_roles(pictures: list[Picture], colour_sketches: bool) -> None:
    """Each folder of sketches is held against the photos of its own set and split."""
    parts: dict[tuple[str, str], tuple[list[Picture], list[Picture]]] = {}
    for p in pictures:
        parts.setdefault((p.set_name, p.found_in), ([], []))[p.domain == "photos"].append(p)
    for sketches, photos in parts.values():
        if not (sketches and photos):
            continue
        sketches, photos = (side[:: len(side) // MOST_SAMPLED + 1] for side in (sketches, photos))
        colours = [np.median([_colour(p.pixels) for p in side]) for side in (sketches, photos)]
        if colours[0] > IN_COLOUR and colours[1] < WITHOUT_COLOUR and not colour_sketches:
            raise InputError(
                f"the sketches, such as {_shown(sketches[0])}, are in colour and the photos, such "
                f"as {_shown(photos[0])}, are not; swap them (data.a_is does so for A and B, or "
                "left and right), or set data.colour_sketches to true if they are right"
            )
        alike = (colours[0] > IN_COLOUR) == (colours[1] > IN_COLOUR)
        if sketches[0].file.half is not None and alike and _is_one_picture(sketches):
            raise InputError(
                f"{sketches[0].path} is one picture, not a sketch and a photo side by side, and "
                "it is in no folder such as sketches/, photos/, trainA or trainB"
            )


def _shown(picture: Picture) -> str:
    half = picture.file.half
    return f"{picture.path}" if half is None else f"the {('left', 'right')[half]} of {picture.path}"


def _colour(pixels: np.ndarray) -> float:
    """In levels of 255. Pencil on yellowed paper has none, as its tint follows its brightness."""
    values = pixels[:: -(-len(pixels) // 64), :: -(-len(pixels) // 64)].reshape(-1, 3).astype(float)
    grey = values.mean(1, keepdims=True)
    tint, basis = values - grey, np.hstack([grey, np.ones_like(grey)])
    unexplained = tint - basis @ np.linalg.lstsq(basis, tint, rcond=None)[0]
    return max(float(unexplained.std()), float(np.ptp(values, axis=1).mean()) - DEEPEST_PAPER_TINT)


def _is_one_picture(halves: list[Picture]) -> bool:
    """Two pictures meet in a seam, where neighbouring columns differ more than they do nearby."""
    seamless = 0
    for picture in halves:
        image = np.asarray(PictureFile(picture.path).open())
        middle = image.shape[1] // 2
        columns = image[:, max(0, middle - 4) : middle + 4].astype(float)
        steps = abs(np.diff(columns, axis=1)).mean((0, 2))
        seamless += steps[len(steps) // 2] < 1.5 * np.median(steps)
    return seamless > len(halves) / 2
