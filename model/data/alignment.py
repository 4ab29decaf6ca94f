"""Brings a raw photo or sketch into the frame of CUFS: one face, its eyes level and in place."""

import functools
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from model.data.images import open_image
from model.errors import InputError

if TYPE_CHECKING:
    from model.data.mtcnn import Detector

FRAME = 200, 250
EYES = np.array([74.6, 125.4]) + 126.3j  # As x + iy, where the detector sees those of CUFS.
SEARCH_SIDE, SMALLEST_FACE = 960, 1 / 24  # The face as a share of the image's longer side.
TURNS = 0, 25, -25
REFINEMENTS, LARGEST_SCALE = 4, 8
# Boxes around the face of the frame. The mean over several is steadier than any one.
_BOXES = np.array(
    [
        [x - half, y - half, x + half, y + half]
        for x, y in ((96, 141), (104, 141), (96, 149), (104, 149))
        for half in (68, 78)
    ],
    float,
)


@functools.cache
def face_detector() -> "Detector":
    from model.data.mtcnn import Detector

    try:
        return Detector()
    except ImportError:
        raise InputError(
            "aligning faces needs the extra `align`: pip install '.[align]' in the project's folder"
        ) from None


def open_face(path: Path, align: bool) -> Image.Image:
    image = open_image(path)
    return aligned(image, str(path)) if align else image


def aligned(image: Image.Image, name: str) -> Image.Image:
    """At a whole multiple of the frame's size that keeps the face's detail."""
    eyes = _only_face(image, name)
    # The detector is exact only on upright faces, and errs alike on a face and its mirror image.
    for _ in range(REFINEMENTS):
        crop = _cropped(image, eyes, 1)
        seen, mirrored = (face_detector().eyes_in(c, _BOXES) for c in (crop, ImageOps.mirror(crop)))
        seen = np.vstack([seen, FRAME[0] - mirrored.conj()[:, ::-1]])
        eyes = eyes[0] + (seen.mean(0) - EYES[0]) * _step(eyes)
    return _cropped(image, eyes, min(max(1, round(abs(_step(eyes)))), LARGEST_SCALE))


def _only_face(image: Image.Image, name: str) -> np.ndarray:
    small = image.reduce(-(-max(image.size) // SEARCH_SIDE))
    centre = complex(*small.size) / 2
    faces: list[np.ndarray] = []
    stark = ImageOps.equalize(small.convert("L")).convert("RGB")  # For dim or tinted faces.
    for view, degrees in itertools.product((small, stark), TURNS):
        turned = view.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
        for eyes in face_detector().faces(turned, max(24, SMALLEST_FACE * max(small.size))):
            eyes = (eyes - complex(*turned.size) / 2) * np.exp(1j * np.radians(degrees)) + centre
            faces.append(eyes * image.width / small.width)
        if faces:
            break
    distinct: list[np.ndarray] = []
    # One face is found several times, and parts of a large one are taken for small ones.
    for eyes in sorted(faces, key=lambda eyes: -abs(_step(eyes))):
        if all(
            abs(eyes.mean() - known.mean()) > 2 * abs(known[1] - known[0]) for known in distinct
        ):
            distinct.append(eyes)
    if len(distinct) == 0:
        raise InputError(f"{name} shows no face that can be found; crop it, turn it or remove it")
    if len(distinct) > 1:
        raise InputError(f"{name} shows {len(distinct)} faces; crop it to one")
    return distinct[0]


def _step(eyes: np.ndarray) -> complex:
    """Where one pixel to the right in the frame leads in the image."""
    return complex((eyes[1] - eyes[0]) / (EYES[1] - EYES[0]))


def _cropped(image: Image.Image, eyes: np.ndarray, scale: int) -> Image.Image:
    shrink = max(1, int(abs(_step(eyes)) / scale))  # Pillow's affine transform does not antialias.
    image, eyes = image.reduce(shrink), eyes / shrink
    corner, step = eyes[0] - EYES[0] * _step(eyes), _step(eyes) / scale
    pixels = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST))
    backdrop = np.median(np.concatenate([pixels[0], pixels[:, 0], pixels[:, -1]]), 0)
    return image.transform(
        (FRAME[0] * scale, FRAME[1] * scale),
        Image.Transform.AFFINE,
        (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag),
        Image.Resampling.BICUBIC,
        fillcolor=tuple(map(int, backdrop)),
    )
