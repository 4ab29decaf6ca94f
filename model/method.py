"""What a study trains. This file imports no PyTorch, so that reading settings stays quick."""

import dataclasses
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

from model.errors import InputError
from model.size import Size, shown_size, width_and_height

if TYPE_CHECKING:
    from torch import nn

    from model.training.step import Step, StepInputs

Direction = Literal["sketch-to-photo", "photo-to-sketch"]

BUILT_IN = {
    "he-cyclegan": "model.he_cyclegan.method:HECycleGAN",
    "pix2pix": "model.pix2pix.method:Pix2Pix",
}
DEFAULT_METHOD = "he-cyclegan"
# A study file gives these at its top level, for all its trials.
STUDY_FIELDS = ("epochs", "seed", "direction")
NOT_NEGATIVE = (0, math.inf)


@dataclass(frozen=True, kw_only=True)
class Method:
    """One configuration of one method, which also builds its networks and its step.

    A method is a frozen dataclass. Its fields are all that a study can fix or search, and their
    defaults are its published baseline. A subclass gives `generator`, `discriminators`,
    `loss_weights` and `new_step`, or inherits them from a built-in method.
    """

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    default_space: ClassVar[dict[str, Any]] = {}
    """The ranges that are searched where a study names none, as a study file writes them."""
    scale_fields: ClassVar[tuple[str, ...]] = ("image_size", "batch_size", *STUDY_FIELDS)
    """These set the scale of an experiment. The baseline takes them from the study."""
    limits: ClassVar[dict[str, tuple[float, float]]] = {
        "batch_size": (1, 1024),
        "epochs": (1, 100_000),
        "seed": (0, 2**32 - 1),
        "constant_fraction": (0, 1),
        "average_epochs": NOT_NEGATIVE,
    }
    """The lowest and highest value of a field. A `_weight` is 0 or more, and an `_lr` above 0."""

    image_size: Size = 256
    """Side of the training images, or [width, height]: multiples of 8 from 32 to 2,048."""
    epochs: int = 500
    seed: int = 0
    direction: Direction = "sketch-to-photo"
    """The direction that is scored."""
    batch_size: int = 1
    constant_fraction: float = 0.2
    """Share of the epochs at the full rate, before the linear fall to 0."""
    generator_lr: float = 2e-4
    discriminator_lr: float = 2e-4
    average_epochs: float = 0.0
    """Horizon of the moving average of generator weights, in epochs. 0 is off."""
    flip: bool = False
    """Mirror training images at random."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if isinstance(value := getattr(self, field.name), int | float):
                self._check_number(field.name, value)
        width, height = width_and_height(self.image_size)
        if any(side % 8 or not 32 <= side <= 2048 for side in (width, height)):
            raise InputError(
                f"image_size is {shown_size(self.image_size)}; a side must be a multiple of 8, "
                "from 32 to 2048"
            )
        if width == height:  # One spelling, so that equal sizes compare equal.
            object.__setattr__(self, "image_size", width)

    def generator(self) -> "nn.Module":
        """A new network between NCHW images in [-1, 1], whose sides are multiples of 8."""
        raise NotImplementedError(f"{self.name()} must define generator()")

    def generators(self) -> "nn.ModuleDict":
        """One for each of `directions`, as `sketch_to_photo` and `photo_to_sketch`."""
        from torch import nn

        return nn.ModuleDict({way.replace("-", "_"): self.generator() for way in self.directions})

    def discriminators(self) -> "nn.Module":
        """All new networks that the discriminators' optimiser trains."""
        raise NotImplementedError(f"{self.name()} must define discriminators()")

    def loss_weights(self) -> dict[str, float]:
        """The weight of each term in the generators' loss. A term of weight 0 is not computed."""
        raise NotImplementedError(f"{self.name()} must define loss_weights()")

    def new_step(self, inputs: "StepInputs") -> "Step":
        raise NotImplementedError(f"{self.name()} must define new_step()")

    @property
    def directions(self) -> tuple[Direction, ...]:
        """Those that are trained, the scored one among them."""
        return get_args(Direction)

    @property
    def paired_losses(self) -> list[str]:
        """The fields in use that need each sketch beside its own photo."""
        return []

    @property
    def uses_perceptual_features(self) -> bool:
        return False

    @property
    def uses_recognisers(self) -> bool:
        return False

    def deepest(self, field: str) -> int | None:
        """What `high: deepest` means for a field at this image size, if it means anything."""
        return None

    def baseline(self) -> Self:
        """The published configuration at this one's scale: trial 0."""
        return type(self)(**{name: getattr(self, name) for name in self.scale_fields})

    def rate_factor(self, epoch: int) -> float:
        """Share of the full learning rate during `epoch`, counted from 1."""
        constant = round(self.epochs * self.constant_fraction)
        return 1 - max(0, epoch - constant) / (self.epochs - constant + 1)

    @classmethod
    def name(cls) -> str:
        """As the key `method` of a study file has it."""
        path = f"{cls.__module__}:{cls.__qualname__}"
        return next((name for name, known in BUILT_IN.items() if known == path), path)

    def as_dict(self) -> dict[str, Any]:
        """As ledgers and files hold it: the method's name and every field, in JSON's types."""
        return json.loads(json.dumps({"method": self.name(), **dataclasses.asdict(self)}))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """A field that is newer than the stored configuration takes its default."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in stored.items()
            if name != "method"
        }
        if gone := fields.keys() - {field.name for field in dataclasses.fields(cls)}:
            raise InputError(f"{cls.name()} was trained with a field {min(gone)}, and now has none")
        return cls(**fields)

    def _fit_depth(self, name: str, sides_needed: Callable[[int], str]) -> None:
        """None becomes the deepest that fits the images, and a greater depth is refused."""
        depth, deepest = getattr(self, name), self.deepest(name)
        if depth is None:
            object.__setattr__(self, name, deepest)
        elif depth > deepest:
            raise InputError(
                f"{name} {depth} needs images of {sides_needed(min(depth, 20))}; image_size is "
                f"{shown_size(self.image_size)}, which allows {self.limits[name][0]} to {deepest}"
            )

    def _check_number(self, name: str, value: float) -> None:
        usual = NOT_NEGATIVE if name.endswith(("_weight", "_lr")) else (-math.inf, math.inf)
        low, high = self.limits.get(name, usual)
        if not (math.isfinite(value) and low <= value <= high):
            finite = "finite" + f" and {low} or more" * (low > -math.inf)
            allowed = f"from {low} to {high}" if high < math.inf else finite
            raise InputError(f"{name} is {value}; it must be {allowed}")
        if name.endswith("_lr") and value == 0:
            raise InputError(f"{name} is 0; it must be above 0")
