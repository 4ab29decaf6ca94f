"""Everything that describes one model and its training. The defaults are the paper's."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, ClassVar

from model.errors import InputError

# These set the scale of an experiment. The paper's configuration at another scale keeps the rest.
SCALE_FIELDS = ("image_size", "width", "residual_blocks", "batch_size", "epochs", "seed")

_LIMITS: dict[str, tuple[float, float]] = {
    "image_size": (32, 2048),
    "width": (1, 512),
    "residual_blocks": (0, 64),
    "batch_size": (1, 1024),
    "epochs": (1, 100_000),
    "seed": (0, 2**32 - 1),
    "constant_fraction": (0, 1),
    "pool_size": (0, 10_000),
    "identity_rounds": (0, 1000),
    "recogniser_steps": (1, 1_000_000),
}


def deepest_mswed(image_size: int) -> int:
    """Every scale must halve evenly, and the last feature map is at least 2x2."""
    even_halvings = (image_size & -image_size).bit_length() - 1
    return min(image_size.bit_length() - 3, even_halvings - 1)


@dataclass(frozen=True)
class ModelConfig:
    """A plain dataclass, so that training runs without pydantic, which checks study files."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    image_size: int = 256
    """Side of the square training images, a multiple of 8."""
    width: int = 64
    """Channels of the first layer of every network."""
    residual_blocks: int = 9
    hffe_tap1: bool = True
    """HFFE on the full-size encoder module."""
    hffe_tap2: bool = True
    """HFFE on the half-size encoder module."""
    hffe_tap3: bool = True
    """HFFE on the quarter-size encoder module."""
    eca: bool = True
    """Channel attention inside each HFFE."""
    mswed_depth: int | None = None
    """Halvings in the edge discriminators: 0 is off, null the deepest that fits."""

    alpha: float = 10.0
    """Weight of the cycle loss."""
    beta: float = 5.0
    """Weight of the colour-identity loss: absolute, not a fraction of alpha."""
    edge_weight: float = 1.0
    """Weight of the edge discriminators' verdict in the generators' loss."""
    paired_l1_weight: float = 0.0
    """L1 between each translation and its true partner. Needs paired data."""
    perceptual_weight: float = 0.0
    """The same on ResNet-18 features. Needs paired data."""
    cyclic_synthesis_weight: float = 0.0
    """CSGAN's L1 between a fake and the reconstruction of its domain. Needs paired data."""
    judge_reconstructions: bool = False
    """CDGAN's term: the patch discriminators also judge the reconstructions."""

    epochs: int = 500
    constant_fraction: float = 0.2
    """Share of the epochs at the full rate, before the linear fall to 0."""
    generator_lr: float = 2e-4
    discriminator_lr: float = 2e-4
    batch_size: int = 1
    pool_size: int = 50
    """Past fakes kept for the discriminators."""
    average_epochs: float = 0.0
    """Horizon of the moving average of generator weights, in epochs. 0 is off."""
    flip: bool = False
    """Mirror training images at random."""
    augment: bool = False
    """Differentiable colour and shift augmentation of all that the discriminators see."""
    seed: int = 0

    identity_weight: float = 0.0
    """Identity-Aware CycleGAN's loss on the recognisers' embeddings. Needs paired data."""
    identity_rounds: int = 2
    """Times that the recognisers are fine-tuned, at even intervals. 0 leaves them as they came."""
    recogniser_steps: int = 30
    """SGD steps of each recogniser in a round."""
    recogniser_lr: float = 0.01

    hffe_concatenates: bool = False
    """HFFE's details join the decoder's input as further channels, and are not added to it."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            low, high = _LIMITS.get(field.name, (0, math.inf))
            if value is not None and not (math.isfinite(value) and low <= value <= high):
                allowed = f"from {low} to {high}" if high < math.inf else "finite and 0 or more"
                raise InputError(f"{field.name} is {value}; it must be {allowed}")
        for name in ("generator_lr", "discriminator_lr", "recogniser_lr"):
            if getattr(self, name) == 0:
                raise InputError(f"{name} is 0; it must be above 0")
        if self.image_size % 8:
            raise InputError(f"image_size is {self.image_size}; it must be a multiple of 8")
        deepest = deepest_mswed(self.image_size)
        if self.mswed_depth is None:
            object.__setattr__(self, "mswed_depth", deepest)
        elif self.mswed_depth > deepest:
            depth = min(self.mswed_depth, 20)
            raise InputError(
                f"mswed_depth {self.mswed_depth} needs images of {2 ** (depth + 2)} px or more, in "
                f"steps of {2 ** (depth + 1)}; image_size is {self.image_size}, which allows 0 to "
                f"{deepest}"
            )

    @property
    def hffe_taps(self) -> tuple[bool, bool, bool]:
        return self.hffe_tap1, self.hffe_tap2, self.hffe_tap3

    @property
    def paired_losses(self) -> list[str]:
        """The fields in use that need each sketch beside its own photo."""
        names = "paired_l1", "perceptual", "cyclic_synthesis", "identity"
        return [f"{name}_weight" for name in names if getattr(self, f"{name}_weight")]

    @property
    def round_epochs(self) -> set[int]:
        """The recognisers are fine-tuned after these, which cut the training into even parts."""
        parts = self.identity_rounds + 1 if self.identity_weight else 1
        return {self.epochs * part // parts for part in range(1, parts)} - {0}

    def as_in_paper(self) -> "ModelConfig":
        return ModelConfig(**{name: getattr(self, name) for name in SCALE_FIELDS})

    def rate_factor(self, epoch: int) -> float:
        """Share of the full learning rate during `epoch`, counted from 1."""
        constant = round(self.epochs * self.constant_fraction)
        return 1 - max(0, epoch - constant) / (self.epochs - constant + 1)
