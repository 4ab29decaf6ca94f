"""Where a study's images are, and how they are split."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from model.errors import InputError

DEMO = "demo"


@dataclass(frozen=True)
class DataSource:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    path: str | None = None
    """A folder, an archive, an s3:// prefix, or `demo` for the built-in synthetic faces."""
    folders: dict[
        Literal["train", "validation", "test"], dict[Literal["sketches", "photos"], str]
    ] = field(default_factory=dict)
    """The folders one by one, relative to `path` where that is given."""
    a_is: Literal["sketch", "photo"] = "sketch"
    """What trainA and testA hold, or the left half of a side-by-side image."""
    pairs: str | None = None
    """A CSV file with the columns sketch and photo, and if wanted person and split."""
    paired: bool = True
    """False where equal names do not mean the same person."""
    train_count: int | None = None
    """Pools all people and draws this many for training and validation; the rest are the test."""
    validation_count: int | None = None
    """People held out of training where there is no validation folder. Default: 23%, to 100."""
    split_seed: int = 0
    align: bool = False
    """Find the face in each image, level its eyes and crop it. Needs the extra `align`."""
    colour_sketches: bool = False
    """True where the sketches really are in colour and the photos are not."""

    def __post_init__(self) -> None:
        for name, least in ("train_count", 4), ("validation_count", 2), ("split_seed", 0):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} is {value}; it must be {least} or more")
        if self.pairs and not self.paired:
            raise InputError("pairs names a list of pairs, and paired is false; remove one")
