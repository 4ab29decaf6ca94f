"""The images of a study at their working size, and the file that carries them to workers."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from model import tensor_file
from model.data.pairing import number_people
from model.data.picture import PictureFile

_STORED_LISTS = "sketch_people", "photo_people", "sketch_sizes", "photo_sizes"


@dataclass(frozen=True)
class Split:
    """8-bit images (N, height, width, 3). The first `pair_count` of each domain are partners."""

    sketches: np.ndarray
    photos: np.ndarray
    sketch_names: list[str]
    photo_names: list[str]
    pair_count: int
    # Release 0.2.0 stored neither people nor sizes.
    sketch_people: list[int] = field(default_factory=list)
    photo_people: list[int] = field(default_factory=list)
    sketch_sizes: list[tuple[int, int]] = field(default_factory=list)
    photo_sizes: list[tuple[int, int]] = field(default_factory=list)
    """Width and height before resizing."""
    # The rest is known only where the data was read, and does not travel to workers.
    sketch_files: list[PictureFile] = field(default_factory=list)
    photo_files: list[PictureFile] = field(default_factory=list)
    marks: list[bytes] = field(default_factory=list)
    """By which the sketches and then the photos are known again; see `seen.py`."""

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.sketch_names[: self.pair_count], self.photo_names, strict=False))

    @property
    def fully_paired(self) -> bool:
        return self.pair_count == len(self.sketches) == len(self.photos)

    @property
    def without_partner(self) -> list[str]:
        return [*self.sketch_names[self.pair_count :], *self.photo_names[self.pair_count :]]


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split
    fingerprint: str
    """Covers the pictures, their pairing and their splits, and not the layout they came in."""
    synthetic: bool
    validation_is_carved: bool
    aligned: bool = False
    paired: bool = True
    """False where no pairs are expected."""
    roles: list[tuple[str, str]] = field(default_factory=list)
    """For people to read: each role, and the folder or file that has it."""
    is_all_test: bool = False
    """True where data without a test split was taken whole as a test set."""

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    @property
    def reference_photos(self) -> np.ndarray:
        """What validation FID compares with: all real photos outside the test set."""
        return np.concatenate([self.train.photos, self.validation.photos])

    @property
    def reference_sketches(self) -> np.ndarray:
        return np.concatenate([self.train.sketches, self.validation.sketches])


def people_numbers(*splits: Split, domain: str = "photos") -> np.ndarray:
    """A number for each image of one dataset's splits, equal for the images of one person."""
    of_photos = domain == "photos"
    names = [name for s in splits for name in (s.photo_names if of_photos else s.sketch_names)]
    people = [one for s in splits for one in (s.photo_people if of_photos else s.sketch_people)]
    if len(people) < len(names):
        return number_people(names)
    first_rows: dict[int, int] = {}
    return np.array([first_rows.setdefault(person, row) for row, person in enumerate(people)], int)


def encode_splits(**splits: Split) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    notes, lists = {}, {}
    for name, split in splits.items():
        arrays |= {f"{name}.sketches": split.sketches, f"{name}.photos": split.photos}
        notes[name] = [split.sketch_names, split.photo_names, split.pair_count]
        lists[name] = {key: getattr(split, key) for key in _STORED_LISTS}
    return tensor_file.encode("images", arrays, splits=notes, lists=lists)


def read_splits(path: Path) -> dict[str, Split]:
    arrays, header = tensor_file.read("images", path)
    splits = {}
    for name, notes in header["splits"].items():
        lists = header.get("lists", {}).get(name, {})
        lists |= {key: list(map(tuple, lists[key])) for key in lists if key.endswith("_sizes")}
        splits[name] = Split(arrays[f"{name}.sketches"], arrays[f"{name}.photos"], *notes, **lists)
    return splits
