"""Translates images and files with exported weights."""

import collections
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from model.data.alignment import aligned, face_detector, open_face
from model.data.folders import images_at
from model.data.images import as_seen, encode_image, resized
from model.errors import InputError
from model.inference.exports import open_export
from model.inference.translation import generator_for, translate_pixels
from model.method import Direction
from model.metrics.protocol import at_size
from model.outputs import check_replaceable, signature_of
from model.training.precision import best_device, full_precision

FILES_PER_BATCH, MOST_THREADS = 8, 4
NATIVE_SIDES = range(16, 2049)
SIGNATURE = signature_of("translate")

Loaded = tuple[np.ndarray, tuple[int, int]]


class Translator:
    """A model knows faces at one scale, so images go to that size and back unless `native`."""

    def __init__(self, export: str | Path, align: bool | None = None) -> None:
        """By default faces are aligned if the training images were."""
        with full_precision():
            self.export = open_export(export, best_device())
        self.weights, self.generators = self.export.weights, self.export.generators
        trained_aligned = bool(self.export.scores.get("data", {}).get("aligned"))
        self.align = trained_aligned if align is None else align
        if self.align:
            face_detector()

    def translate(
        self, image: Image.Image, direction: Direction | None = None, native: bool = False
    ) -> Image.Image:
        """The default direction is the one that was scored."""
        image = as_seen(image.copy())
        face = aligned(image, "the image") if self.align else image
        pixels, size = self._prepare(face, native, "the image")
        return at_size(self.translate_pixels(pixels[None], direction)[0], size)

    def read_resized(self, path: Path) -> np.ndarray:
        return resized(open_face(path, self.align), self.export.image_size)

    def translate_pixels(
        self, pixels: np.ndarray, direction: Direction | None = None
    ) -> np.ndarray:
        return translate_pixels(self._generator(direction), pixels)

    def translate_files(
        self,
        source: str | Path,
        folder: str | Path,
        direction: Direction | None = None,
        native: bool = False,
        force: bool = False,
    ) -> tuple[int, list[str]]:
        """Returns how many were written, and a message for each that was not.

        Without `force`, nothing is written if that would replace a file from anywhere else.
        """
        generator = self._generator(direction)
        targets, problems = _targets(Path(source).expanduser(), Path(folder).expanduser())
        for target in targets.values():
            check_replaceable(target, SIGNATURE, force)
        paths, cores = list(targets), torch.get_num_threads()
        size = 1 if native else FILES_PER_BATCH
        batches = [paths[start : start + size] for start in range(0, len(paths), size)]

        def translate_batch(batch: list[Path]) -> list[str]:
            loaded, failures = {}, []
            for path in batch:
                try:
                    loaded[path] = self._prepare(open_face(path, self.align), native, str(path))
                except InputError as error:
                    failures.append(str(error))
            if loaded:
                inputs = np.stack([pixels for pixels, _ in loaded.values()])
                for path, pixels in zip(loaded, translate_pixels(generator, inputs), strict=True):
                    _save(at_size(pixels, loaded[path][1]), targets[path])
            return failures

        # Each thread takes whole batches with its share of the cores, so none waits for another.
        threads = 1 if native else min(cores, len(batches), MOST_THREADS)
        pool = ThreadPoolExecutor(
            threads, initializer=torch.set_num_threads, initargs=(cores // threads,)
        )
        try:
            with full_precision():  # cuDNN's setting is shared by the threads.
                unread = [
                    failure
                    for failures in pool.map(translate_batch, batches)
                    for failure in failures
                ]
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)
        return len(paths) - len(unread), problems + unread

    def _generator(self, direction: Direction | None) -> nn.Module:
        return generator_for(self.generators, direction or self.export.direction)

    def _prepare(self, image: Image.Image, native: bool, name: str) -> Loaded:
        if not native:
            return resized(image, self.export.image_size), image.size
        if not all(side in NATIVE_SIDES for side in image.size):
            limits = f"{NATIVE_SIDES[0]} to {NATIVE_SIDES[-1]}"
            raise InputError(
                f"{name} is {image.width}x{image.height}; --native takes sides of {limits}"
            )
        return np.array(image), image.size


def _targets(source: Path, folder: Path) -> tuple[dict[Path, Path], list[str]]:
    inputs, base = images_at(source)
    identities = {_identity(path) for path in inputs} - {None}
    by_target: dict[str, list[Path]] = collections.defaultdict(list)
    targets = {}
    for path in inputs:
        target = targets[path] = folder / path.relative_to(base).with_suffix(".png")
        if _identity(target) in identities:
            raise InputError(f"{target} is one of the inputs; give another folder after --to")
        by_target[str(target).casefold()].append(path)
    problems = []
    for first, *others in by_target.values():
        for other in others:
            problems.append(
                f"{other} and {first} would both become {targets.pop(other)}; rename one"
            )
    return targets, problems


def _identity(path: Path) -> tuple[int, int] | None:
    return ((found := path.stat()).st_dev, found.st_ino) if path.exists() else None


def _save(image: Image.Image, path: Path) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(encode_image(image, signature=SIGNATURE))
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
