"""One sketch or photo of a data set, from its file to its place in a split."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from model.data.alignment import aligned
from model.data.images import open_image
from model.errors import InputError

NARROWEST_SIDE_BY_SIDE = 1.4  # Two faces of CUFS give 1.6, and a camera's 4:3 does not pass.


@dataclass(frozen=True)
class PictureFile:
    path: Path
    half: int | None = None
    """0 for the left and 1 for the right half of a side-by-side image."""

    def open(self, align: bool = False) -> Image.Image:
        image = open_image(self.path)
        if self.half is not None:
            if image.width % 2 or image.width < NARROWEST_SIDE_BY_SIDE * image.height:
                raise InputError(
                    f"{self.path} is {image.width}x{image.height}, so no sketch and photo side by "
                    "side, and it is in no folder such as sketches/, photos/, trainA or trainB"
                )
            width = image.width // 2
            image = image.crop((self.half * width, 0, (self.half + 1) * width, image.height))
        return aligned(image, str(self.path)) if align else image


@dataclass
class Picture:
    file: PictureFile
    found_in: str
    """The split that the folders or a list give it."""
    domain: str
    key: str
    """Within `found_in`, its partner alone shares it."""
    set_name: str = ""
    person: str = ""
    """Equal for the pictures of one person."""
    public_person: str = ""
    """Set where the name would mean this person in any other data set too."""

    split: str = ""
    digest: str = ""
    likeness: bytes = b""
    size: tuple[int, int] = (0, 0)
    pixels: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def path(self) -> Path:
        return self.file.path
