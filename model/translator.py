"""Translates images and files with exported weights."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from model.data.images import READERS, as_seen, encode_image, image_files, open_image, to_square
from model.errors import InputError
from model.inference import read_generators, translate_pixels
from model.precision import best_device

Direction = Literal["sketch-to-photo", "photo-to-sketch"]

WEIGHTS_FILE = "weights.safetensors"
FILES_PER_BATCH = 16
NATIVE_SIDES = range(16, 2049)

Loaded = tuple[np.ndarray, tuple[int, int]]


class Translator:
    """A model knows faces at one scale, so images go to that size and back unless `native`."""

    def __init__(self, export: str | Path) -> None:
        weights = Path(export).expanduser() / WEIGHTS_FILE
        if not weights.is_file():
            raise InputError(f"{export} is no export: it has no {WEIGHTS_FILE}; see `hpo export`")
        self.generators, self.config = read_generators(weights, best_device())

    def translate(
        self, image: Image.Image, direction: Direction = "sketch-to-photo", native: bool = False
    ) -> Image.Image:
        pixels, size = self._prepare(as_seen(image.copy()), native, "the image")
        return _at_size(self.translate_pixels(pixels[None], direction)[0], size)

    def translate_pixels(self, pixels: np.ndarray, direction: Direction) -> np.ndarray:
        generator = dict(self.generators.named_children()).get(direction.replace("-", "_"))
        if generator is None:
            raise InputError(
                f"the direction is sketch-to-photo or photo-to-sketch, not {direction}"
            )
        return translate_pixels(generator, pixels)  # type: ignore[arg-type]

    def translate_files(
        self,
        source: str | Path,
        folder: str | Path,
        direction: Direction = "sketch-to-photo",
        native: bool = False,
    ) -> tuple[int, list[str]]:
        """Returns how many were written, and a message for each that was not."""
        targets, problems = _targets(Path(source).expanduser(), Path(folder).expanduser())
        written = 0

        def load(path: Path) -> Loaded:
            return self._prepare(open_image(path), native, str(path))

        with ThreadPoolExecutor(READERS) as files:
            loads = ((path, files.submit(load, path)) for path in targets)
            saves: list[Future[None]] = []
            for batch in _one_ahead(loads, 1 if native else FILES_PER_BATCH):
                loaded = {}
                for path, loading in batch:
                    try:
                        loaded[path] = loading.result()
                    except InputError as error:
                        problems.append(str(error))
                if not loaded:
                    continue
                outputs = self.translate_pixels(
                    np.stack([p for p, _ in loaded.values()]), direction
                )
                written += len([save.result() for save in saves])
                saves = [
                    files.submit(_save, pixels, size, targets[path])
                    for pixels, (path, (_, size)) in zip(outputs, loaded.items(), strict=True)
                ]
            written += len([save.result() for save in saves])
        return written, problems

    def _prepare(self, image: Image.Image, native: bool, name: str) -> Loaded:
        if not native:
            return to_square(image, self.config.image_size), image.size
        if not all(side in NATIVE_SIDES for side in image.size):
            limits = f"{NATIVE_SIDES[0]} to {NATIVE_SIDES[-1]}"
            raise InputError(
                f"{name} is {image.width}x{image.height}; --native takes sides of {limits}"
            )
        return np.array(image), image.size


def _targets(source: Path, folder: Path) -> tuple[dict[Path, Path], list[str]]:
    if not source.exists():
        raise InputError(f"there is no file or folder {source}")
    inputs, base = (image_files(source), source) if source.is_dir() else ([source], source.parent)
    if not inputs:
        raise InputError(f"there are no images in {source}")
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


def _one_ahead(
    loads: Iterable[tuple[Path, Future[Loaded]]], size: int
) -> Iterator[list[tuple[Path, Future[Loaded]]]]:
    """Batches, with the next one already loading."""
    remaining = iter(loads)
    batch = list(itertools.islice(remaining, size))
    while batch:
        following = list(itertools.islice(remaining, size))
        yield batch
        batch = following


def _at_size(pixels: np.ndarray, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS)


def _save(pixels: np.ndarray, size: tuple[int, int], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(encode_image(_at_size(pixels, size)))
