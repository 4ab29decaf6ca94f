"""What the driver tells a worker, and what it hears back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from model.config import ModelConfig
from model.recognition.settings import Recognition

Objective = Literal["fid", "lpips", "ssim", "rank1"]


def as_loss(objective: Objective, score: float) -> float:
    """Signed so that lower is better. Its own inverse."""
    return -score if objective in ("ssim", "rank1") else score


def loss_of(objective: Objective, scores: Mapping[str, float]) -> float:
    """Rank-1 moves in whole sketches, so FID breaks its ties."""
    tie_break = 1e-8 * scores["fid"] if objective == "rank1" else 0
    return as_loss(objective, scores[objective]) + tie_break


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
    recognition: Recognition | None = None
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
    match_curves: dict[str, list[float]] = field(default_factory=dict)
    """The CMC of each way of matching, at a new best epoch of a study with recognition."""
    # The driver adds the rest.
    time: float = 0.0
    study_seconds: float = 0.0
    gpus: float = 0.0


@dataclass(frozen=True)
class Setback:
    kind: Literal["diverged", "out_of_memory", "storage"]
    reason: str
