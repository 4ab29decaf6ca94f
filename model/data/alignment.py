"""Brings a raw photo or sketch into the frame of CUFS: one face, its eyes level and in place."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from model.data.images import open_image
from model.errors import InputError

FRAME = 200, 250
EYES = np.array([74 + 127.5j, 126.5 + 127.5j])  # As x + iy, where the detector sees those of CUFS.
LEAST_CONFIDENCE = 0.7
# The detector knows faces of 10 to 300 px, so it looks first for large ones and then for small.
SEARCH_SIDES = 320, 960
REFINEMENTS, LARGEST_SCALE = 3, 8


@functools.cache
def face_detector() -> Callable[..., Any]:
    """Call it once before reading images in threads."""
    try:
        from yuface import detect
    except ImportError:
        raise InputError(
            "aligning faces needs the extra `align`, which runs on Python 3.11: "
            "pip install '.[align]' in the project's folder"
        ) from None
    detect(np.zeros((32, 32, 3), np.uint8))  # Its first call deadlocks if two threads make it.
    return detect


def open_face(path: Path, align: bool) -> Image.Image:
    image = open_image(path)
    return aligned(image, str(path)) if align else image


def aligned(image: Image.Image, name: str) -> Image.Image:
    """At a whole multiple of the frame's size that keeps the face's detail."""
    eyes = _only_face(image, name)
    # The detector is exact only on upright faces, and errs alike on a face and its mirror image.
    for _ in range(REFINEMENTS):
        crop = _cropped(image, eyes, 1)
        seen = [_eyes(crop), FRAME[0] - _eyes(ImageOps.mirror(crop)).conj()[:, ::-1]]
        if all(len(faces) == 1 for faces in seen):
            eyes = eyes[0] + (np.mean(seen, (0, 1)) - EYES[0]) * _step(eyes)
    return _cropped(image, eyes, min(max(1, round(abs(_step(eyes)))), LARGEST_SCALE))


def _only_face(image: Image.Image, name: str) -> np.ndarray:
    faces: list[np.ndarray] = []
    for side in SEARCH_SIDES:
        small = ImageOps.contain(image, (side, side)) if max(image.size) > side else image
        for eyes in _eyes(small) * image.width / small.width:
            # A close look finds a large face again, and takes parts of it for small ones.
            if all(
                abs(eyes.mean() - known.mean()) > 2 * abs(known[1] - known[0]) for known in faces
            ):
                faces.append(eyes)
        if small is image:
            break
    if len(faces) == 0:
        raise InputError(f"{name} shows no face that can be found; crop it, turn it or remove it")
    if len(faces) > 1:
        raise InputError(f"{name} shows {len(faces)} faces; crop it to one")
    return faces[0]


def _eyes(image: Image.Image) -> np.ndarray:
    """A row for each face: the eye on the image's left, then the other."""
    blue_first = np.ascontiguousarray(np.asarray(image)[..., ::-1])
    landmarks = face_detector()(blue_first, LEAST_CONFIDENCE)[2] + 0.5  # It rounds down.
    return landmarks[:, [0, 2]] + 1j * landmarks[:, [1, 3]]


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
