"""What the driver tells a worker, and what it hears back."""

from dataclasses import dataclass, field
from typing import Literal

from model.config import ModelConfig

Objective = Literal["fid", "lpips", "ssim"]


def as_loss(objective: Objective, score: float) -> float:
    """Signed so that lower is better. Its own inverse."""
    return -score if objective == "ssim" else score


@dataclass(frozen=True)
class StudyInputs:
    """Where a worker finds all that it needs. It holds no credentials."""

    root: str
    study: str
    s3_endpoint: str | None
    patience_seconds: float
    weights: dict[str, str]
    """For each pretrained network's name, its key under the root."""
    study_id: str
    fid_weights: str
    objective: Objective
    on_gpu: bool = False
    threads: int = 1


@dataclass(frozen=True)
class Assignment:
    inputs: StudyInputs
    folder: str
    """The trial's own, under the root."""
    config: ModelConfig
    scored_epochs: frozenset[int]
    rungs: frozenset[int]
    recorded_epochs: int
    best_loss: float


@dataclass(frozen=True)
class Epoch:
    number: int
    losses: dict[str, float] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    """Empty where the epoch was not scored."""
    seconds: dict[str, float] = field(default_factory=dict)
    """In `training`, in `scoring`, and the worker's `total` since its previous report."""
    has_samples: bool = False
    repeated_epochs: int = 0
    """Epochs already recorded that were trained again to get here from a checkpoint."""
    # The driver adds the rest.
    time: float = 0.0
    study_seconds: float = 0.0
    gpus: float = 0.0


@dataclass(frozen=True)
class Setback:
    kind: Literal["diverged", "out_of_memory", "storage"]
    reason: str
