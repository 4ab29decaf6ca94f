"""Which networks recognise faces, and where they are read."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from model.errors import InputError
from model.size import Size, width_and_height

SIDES, LARGEST_USUAL_SIDE = range(32, 1025), 128


@dataclass(frozen=True)
class RecogniserSettings:
    """The defaults suit ImageNet weights, whose last layers forget who is in the picture."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    backbone: str = "resnet18.tv_in1k"
    """A timm name."""
    weights: str | None = None
    """A file of weights for that backbone. Default: timm's."""
    stage: int | Literal["last"] = 2
    """The index of timm's feature map, or `last` for the vector before the classifier (fc7)."""
    size: int | None = None
    """Side that images are scaled to. Default: the model's, up to 128."""
    mean: tuple[float, float, float] | None = None
    """What the weights expect subtracted from RGB in [0, 1]. Default: timm's."""
    std: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        if self.stage != "last" and self.stage < 0:
            raise InputError(f"stage is {self.stage!r}; it must be 0 or more, or last")
        if self.size is not None and self.size not in SIDES:
            raise InputError(f"size is {self.size}; it must be from {SIDES[0]} to {SIDES[-1]}")
        if self.std and not min(self.std) > 0:
            raise InputError(f"std is {list(self.std)}; each must be above 0")

    @property
    def timm_name(self) -> str:
        return self.backbone.removeprefix("timm/")

    def side(self, image_size: Size) -> int:
        return self.size or min(max(width_and_height(image_size)), LARGEST_USUAL_SIDE)


@dataclass(frozen=True)
class JudgeSettings(RecogniserSettings):
    """Earlier stages match traced sketches without any synthesis, and so tell no models apart."""

    backbone: str = "resnet34.tv_in1k"
    stage: int | Literal["last"] = 3
    size: int | None = LARGEST_USUAL_SIDE


@dataclass(frozen=True)
class Recognition:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    recogniser: RecogniserSettings = RecogniserSettings()
    """The start of both recognisers of the identity loss."""
    judge: JudgeSettings = JudgeSettings()
    """Scores the trials. It is never trained, and is in no loss."""
