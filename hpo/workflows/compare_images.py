"""The test images of `hpo compare`, and each entry's answers to them, read a few at a time."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hpo.workflows.compare_entries import Entry, FolderEntry, ModelEntry
from model.data.dataset import Dataset
from model.data.folders import READERS, read_all, read_resized
from model.data.generated import generated_for_split
from model.data.images import open_image, resized
from model.data.picture import PictureFile
from model.domains import given_and_wanted
from model.errors import InputError
from model.inference.translation import generator_for, translate_pixels
from model.method import Direction
from model.metrics.protocol import as_saved, at_size
from model.size import Size

USUAL_FACES, MOST_FACES, LONGEST_SHOWN_SIDE = 6, 24, 512


class ComparedImages:
    def __init__(
        self, entries: Mapping[str, Entry], data: Dataset, direction: Direction, size: Size
    ) -> None:
        """Refuses an entry that cannot answer every test input, before anything is computed."""
        self.test, self.align, self.direction, self.size = data.test, data.aligned, direction, size
        test = self.test
        self.given, self.wanted = given_and_wanted(direction, test.sketch_files, test.photo_files)
        self.names, self.real_names = given_and_wanted(
            direction, test.sketch_names, test.photo_names
        )
        if min(len(self.given), len(self.wanted)) < 2:
            raise InputError(
                "too few test images: FID needs 2 or more sketches, and as many photos"
            )
        self.entries = {}
        for name, entry in entries.items():
            try:
                self.entries[name] = self._checked(entry)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def read(self, rows: slice) -> tuple[list[np.ndarray], np.ndarray]:
        """A set for each folder and for each seed of each model, then the real images."""
        real = np.array(self._each(self.wanted[rows], lambda image: resized(image, self.size)))
        scales = {e.image_size for e in self.entries.values() if isinstance(e, ModelEntry)}
        inputs = self._each(
            self.given[rows] if scales else [],
            lambda image: (image.size, {scale: resized(image, scale) for scale in scales}),
        )
        sets = []
        for entry in self.entries.values():
            if not self.given[rows]:  # Unpaired data may have more real images than inputs.
                sets += [real[:0]] * seeds_of(entry)
            elif isinstance(entry, FolderEntry):
                sets.append(read_resized(entry.files[rows], self.size))
            else:
                pixels = np.stack([scaled[entry.image_size] for _, scaled in inputs])
                for generators in entry.seeds:
                    made = translate_pixels(generator_for(generators, self.direction), pixels)
                    sets.append(as_saved(made, [size for size, _ in inputs], self.size))
        return sets, real

    def rows_of(self, faces: Sequence[str] | None) -> list[int]:
        """By the name of the sketch or the photo. The default is evenly spaced, not picked."""
        count = self.test.pair_count or len(self.names)
        if not faces:
            return np.linspace(0, count - 1, min(count, USUAL_FACES)).round().astype(int).tolist()
        if len(faces) > MOST_FACES:
            raise InputError(f"--faces names {len(faces)} images; the limit is {MOST_FACES}")
        known: dict[str, set[int]] = {}
        for names in self.names, self.real_names[: self.test.pair_count]:
            for row, name in enumerate(names):
                path = Path(name.casefold())
                for spelling in (
                    path.as_posix(),
                    path.with_suffix("").as_posix(),
                    path.name,
                    path.stem,
                ):
                    known.setdefault(spelling, set()).add(row)
        for face in faces:
            if len(found := known.get(face.casefold(), ())) != 1:
                raise InputError(
                    f"--faces: {len(found) or 'no'} test images are called {face}; the names are "
                    f"like {self.names[0]}"
                )
        return [min(known[face.casefold()]) for face in faces]

    def pictures(self, row: int) -> list[Image.Image]:
        """The input, each entry's answer, and the real partner if there is one."""
        given = self.given[row].open(self.align)
        small = _for_print(given.copy())
        shown = [small]
        for entry in self.entries.values():
            if isinstance(entry, FolderEntry):
                image = _for_print(open_image(entry.files[row]))
                # A square answer to an oblong input was squeezed for its network.
                shown.append(
                    at_size(np.array(image), small.size) if len({*image.size}) == 1 else image
                )
            else:
                generator = generator_for(entry.seeds[0], self.direction)
                (made,) = translate_pixels(generator, resized(given, entry.image_size)[None])
                shown.append(at_size(made, small.size))
        if row < self.test.pair_count:
            shown.append(_for_print(self.wanted[row].open(self.align)))
        return shown

    def _each(self, files: Sequence[PictureFile], use: Callable[[Image.Image], Any]) -> list[Any]:
        """A scan is large, so only what `use` makes of it is kept."""
        with ThreadPoolExecutor(READERS) as readers:
            return list(readers.map(lambda file: use(file.open(self.align)), files))

    def _checked(self, entry: Entry) -> Entry:
        if isinstance(entry, ModelEntry):
            generator_for(entry.seeds[0], self.direction)
            return entry
        _, found = generated_for_split(entry.folder, self.test, self.direction)
        if lacking := [name for row, name in enumerate(self.names) if row not in found]:
            raise InputError(
                f"{entry.folder} has no image for {len(lacking)} of the {len(self.names)} test "
                f"inputs ({', '.join(lacking[:3])}), and scores need the same for all entries; "
                "name each image after its input"
            )
        read_all(lambda path: open_image(path).size, found.values())
        return dataclasses.replace(entry, files=[found[row] for row in sorted(found)])


def seeds_of(entry: Entry) -> int:
    return len(entry.seeds) if isinstance(entry, ModelEntry) else 1


def _for_print(image: Image.Image) -> Image.Image:
    image.thumbnail((LONGEST_SHOWN_SIDE, LONGEST_SHOWN_SIDE), Image.Resampling.LANCZOS)
    return image
