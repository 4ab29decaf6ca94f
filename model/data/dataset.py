"""The images of a study at their working size, and the file that carries them to workers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from model import tensor_file


@dataclass(frozen=True)
class Split:
    """8-bit images (N, size, size, 3). The first `pair_count` of each domain are partners."""

    sketches: np.ndarray
    photos: np.ndarray
    sketch_names: list[str]
    photo_names: list[str]
    pair_count: int

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.sketch_names[: self.pair_count], self.photo_names, strict=False))

    @property
    def fully_paired(self) -> bool:
        return self.pair_count == len(self.sketches) == len(self.photos)


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split
    fingerprint: str
    """Covers the pictures, their pairing and their splits, and not the layout they came in."""
    synthetic: bool
    validation_is_carved: bool

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def reference_photos(self) -> np.ndarray:
        """What validation FID compares with: all real photos outside the test set."""
        return np.concatenate([self.train.photos, self.validation.photos])


def encode_splits(**splits: Split) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    notes = {}
    for name, split in splits.items():
        arrays |= {f"{name}.sketches": split.sketches, f"{name}.photos": split.photos}
        notes[name] = [split.sketch_names, split.photo_names, split.pair_count]
    return tensor_file.encode("images", arrays, splits=notes)


def read_splits(path: Path) -> dict[str, Split]:
    arrays, header = tensor_file.read("images", path)
    return {
        name: Split(arrays[f"{name}.sketches"], arrays[f"{name}.photos"], *notes)
        for name, notes in header["splits"].items()
    }
