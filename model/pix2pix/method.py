"""Pix2Pix's configuration."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from model.method import Direction, Method
from model.size import Size, width_and_height

if TYPE_CHECKING:
    from torch import nn

    from model.training.step import Step, StepInputs


def deepest_unet(image_size: Size) -> int:
    """The shorter side is halved down to one pixel, as 256 is by the published eight levels."""
    return min(width_and_height(image_size)).bit_length() - 1


@dataclass(frozen=True, kw_only=True)
class Pix2Pix(Method):
    """It trains the scored direction alone, on pairs. The defaults are the published ones."""

    default_space: ClassVar[dict[str, Any]] = {
        "l1_weight": {"low": 10, "high": 300, "log": True},
        "unet_depth": {"low": 3, "high": "deepest"},
        "dropout": {"low": 0, "high": 0.5, "when": {"unet_depth": {"low": 6}}},
        "generator_lr": {"low": 1e-4, "high": 3e-3, "log": True},
        "discriminator_lr": {"low": 1e-4, "high": 3e-3, "log": True},
        "average_epochs": {"low": 0.3, "high": 3, "log": True},
    }
    scale_fields = (*Method.scale_fields, "width")
    limits = Method.limits | {
        "width": (1, 512),
        "unet_depth": (2, 11),
        "dropout": (0, 0.95),
        "jitter": (0, 0.5),
    }

    constant_fraction: float = 0.5
    """Share of the epochs at the full rate, before the linear fall to 0."""
    flip: bool = True
    """Mirror training pairs at random."""
    width: int = 64
    """Channels of the first layer of both networks."""
    unet_depth: int | None = None
    """Halvings in the U-Net: null is the deepest that fits."""
    dropout: float = 0.5
    """In the decoder's levels of full width, which a depth of 6 or more has."""
    l1_weight: float = 100.0
    """Weight of the L1 distance to the true partner: the paper's lambda."""
    jitter: float = 30 / 256
    """Each pair is enlarged by this share and cropped at random, as 256 px are to 286."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._fit_depth("unet_depth", lambda depth: f"{1 << depth} px or more")

    def generator(self) -> "nn.Module":
        from model.pix2pix.unet import UNet

        assert self.unet_depth
        return UNet(self.width, self.unet_depth, self.dropout)

    def discriminators(self) -> "nn.Module":
        from model.layers.patchgan import PatchDiscriminator

        return PatchDiscriminator(self.width, channels=6)

    def loss_weights(self) -> dict[str, float]:
        return {"adversarial": 1.0, "l1": self.l1_weight}  # Eq. 4

    def new_step(self, inputs: "StepInputs") -> "Step":
        from model.pix2pix.step import ConditionalStep

        return ConditionalStep(self, inputs)

    @property
    def directions(self) -> tuple[Direction, ...]:
        return (self.direction,)

    @property
    def paired_losses(self) -> list[str]:
        return ["pix2pix"]

    def deepest(self, field: str) -> int | None:
        return deepest_unet(self.image_size) if field == "unet_depth" else None
