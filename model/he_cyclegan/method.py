"""HE-CycleGAN's configuration, and the parts that a subclass can replace."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from model.method import NOT_NEGATIVE, Method
from model.size import Size, width_and_height

if TYPE_CHECKING:
    from torch import Tensor, nn

    from model.he_cyclegan.losses import Critics, Domain
    from model.training.step import Step, StepInputs


def deepest_mswed(image_size: Size) -> int:
    """Every scale must halve evenly, and the last feature map is at least 2x2."""
    return min(
        min(side.bit_length() - 3, (side & -side).bit_length() - 2)
        for side in width_and_height(image_size)
    )


@dataclass(frozen=True, kw_only=True)
class HECycleGAN(Method):
    """CycleGAN with HFFE and MSWED. The defaults are the paper's."""

    default_space: ClassVar[dict[str, Any]] = {
        "alpha": {"low": 0.5, "high": 20, "log": True},
        "beta": {"low": 0, "high": 10},
        "hffe_tap1": [True, False],
        "hffe_tap2": [True, False],
        "hffe_tap3": [True, False],
        "eca": {
            "choices": [True, False],
            "when_any": {"hffe_tap1": True, "hffe_tap2": True, "hffe_tap3": True},
        },
        "mswed_depth": {"low": 0, "high": "deepest"},
        "generator_lr": {"low": 4e-4, "high": 3e-3, "log": True},
        "discriminator_lr": {"low": 2e-4, "high": 3e-3, "log": True},
        "average_epochs": {"low": 0.3, "high": 3, "log": True},
        "perceptual_weight": {"low": 3, "high": 40, "log": True, "if_paired": True},
        "projected_weight": {"low": 0.3, "high": 3, "log": True},
    }
    scale_fields = (*Method.scale_fields, "width", "residual_blocks")
    limits = Method.limits | {
        "width": (1, 512),
        "residual_blocks": (0, 64),
        "mswed_depth": NOT_NEGATIVE,
        "alpha": NOT_NEGATIVE,
        "beta": NOT_NEGATIVE,
        "pool_size": (0, 10_000),
        "shift": (0, 0.5),
        "restyle": (0, 1),
        "identity_rounds": (0, 1000),
        "recogniser_steps": (1, 1_000_000),
    }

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
    hffe_concatenates: bool = False
    """HFFE's details join the decoder's input as further channels, and are not added to it."""
    mswed_depth: int | None = None
    """Halvings in the edge discriminators: 0 is off, null the deepest that fits."""

    alpha: float = 10.0
    """Weight of the cycle loss."""
    beta: float = 5.0
    """Weight of the colour-identity loss: absolute, not a fraction of alpha."""
    edge_weight: float = 1.0
    """Weight of the edge discriminators' verdict in the generators' loss."""
    long_cycle_weight: float = 0.0
    """LSCIT's L1 between an input and its reconstruction after a second round of the cycle."""
    paired_l1_weight: float = 0.0
    """L1 between each translation and its true partner. Needs paired data."""
    perceptual_weight: float = 0.0
    """The same on ResNet-18 features. Needs paired data."""
    cyclic_synthesis_weight: float = 0.0
    """CSGAN's L1 between a fake and the reconstruction of its domain. Needs paired data."""
    judge_reconstructions: bool = False
    """CDGAN's term: the patch discriminators also see the reconstructions."""

    projected_weight: float = 0.0
    """Weight of a further discriminator, on ResNet-18 features. It needs no pairs."""
    pool_size: int = 50
    """Past fakes kept for the discriminators."""
    shift: float = 0.0
    """Half of the training pairs are zoomed by up to this share, and moved by up to half of it."""
    restyle: float = 0.0
    """Share of the training sketches that are translated with other strokes, contrast and paper."""
    augment: bool = False
    """Differentiable colour and shift augmentation of all that the discriminators see."""

    identity_weight: float = 0.0
    """Identity-Aware CycleGAN's loss on the recognisers' embeddings. Needs paired data."""
    identity_rounds: int = 2
    """Times that the recognisers are fine-tuned, at even intervals. 0 leaves them as they came."""
    recogniser_steps: int = 30
    """SGD steps of each recogniser in a round."""
    recogniser_lr: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._fit_depth("mswed_depth", lambda d: f"{4 << d} px or more, in steps of {2 << d}")

    def generator(self) -> "nn.Module":
        from model.he_cyclegan.generator import Generator

        return Generator(self)

    def discriminators(self) -> "nn.ModuleDict":
        from torch import nn

        from model.he_cyclegan.discriminators import Discriminators

        depth, projected = self.mswed_depth or 0, self.projected_weight > 0
        return nn.ModuleDict(
            {domain: Discriminators(self.width, depth, projected) for domain in ("photo", "sketch")}
        )

    def loss_weights(self) -> dict[str, float]:
        return {  # Eq. 9
            "adversarial": 1.0,
            "edge": self.edge_weight if self.mswed_depth else 0.0,
            "cycle": self.alpha,
            "colour_identity": self.beta,
            "paired_l1": self.paired_l1_weight,
            "perceptual": self.perceptual_weight,
            "cyclic_synthesis": self.cyclic_synthesis_weight,
            "identity_perception": self.identity_weight,
            "reconstruction_adversarial": float(self.judge_reconstructions),
            "long_cycle": self.long_cycle_weight,
            "projected": self.projected_weight,
        }

    def loss_term(self, name: str, images: "Domain", critics: "Critics") -> "Tensor":
        """One domain's half of a term of `loss_weights`, unweighted."""
        from model.he_cyclegan.losses import generator_term

        return generator_term(name, images, critics)

    def new_step(self, inputs: "StepInputs") -> "Step":
        from model.he_cyclegan.step import CycleStep

        return CycleStep(self, inputs)

    @property
    def paired_losses(self) -> list[str]:
        names = "paired_l1", "perceptual", "cyclic_synthesis", "identity"
        return [f"{name}_weight" for name in names if getattr(self, f"{name}_weight")]

    @property
    def uses_perceptual_features(self) -> bool:
        return self.perceptual_weight > 0 or self.projected_weight > 0

    @property
    def uses_recognisers(self) -> bool:
        return self.identity_weight > 0

    def deepest(self, field: str) -> int | None:
        return deepest_mswed(self.image_size) if field == "mswed_depth" else None

    @property
    def hffe_taps(self) -> tuple[bool, bool, bool]:
        return self.hffe_tap1, self.hffe_tap2, self.hffe_tap3

    @property
    def round_epochs(self) -> set[int]:
        """The recognisers are fine-tuned after these, which cut the training into even parts."""
        parts = self.identity_rounds + 1 if self.identity_weight else 1
        return {self.epochs * part // parts for part in range(1, parts)} - {0}
