"""What the driver tells a worker, and what it hears back."""

import math
from dataclasses import dataclass, field
from typing import Literal

from model.method import Method
from trainables.inputs import StudyInputs


@dataclass(frozen=True)
class RecordedBest:
    epoch: int = 0
    loss: float = math.inf
    has_paired_scores: bool = False


@dataclass(frozen=True)
class Assignment:
    inputs: StudyInputs
    folder: str
    """The trial's own, under the root."""
    config: Method
    scored_epochs: frozenset[int]
    rungs: frozenset[int] = frozenset()
    recorded_epochs: int = 0
    best: RecordedBest = RecordedBest()
    at_rungs: Literal["goes on", "may pause", "may end"] = "goes on"
    patience_epochs: float = math.inf
    """The driver ends the trial after this many epochs without a new best."""
    checkpoint_due_seconds: float = 0
    """How long to wait for the checkpoint of the last pause, which may still be on its way."""


@dataclass(frozen=True)
class Epoch:
    number: int
    losses: dict[str, float] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    """Empty where the epoch was not scored."""
    seconds: dict[str, float] = field(default_factory=dict)
    """In `training`, in `scoring`, and the worker's `total` since its previous epoch."""
    has_samples: bool = False
    repeated_epochs: int = 0
    """Epochs already recorded that were trained again to get here from a checkpoint."""
    match_curves: dict[str, list[float]] = field(default_factory=dict)
    """The CMC of each way of matching, at a new best epoch of a study with recognition."""
    superseded: bool = False
    """It was a new best, but a better one came before storage could take its weights."""
    scores_of_best: dict[str, float] = field(default_factory=dict)
    """Where a stretch ends: LPIPS and SSIM of the best epoch so far."""
    # The driver adds the rest.
    time: float = 0.0
    study_seconds: float = 0.0
    gpus: float = 0.0


@dataclass(frozen=True)
class Setback:
    kind: Literal["diverged", "out_of_memory", "storage", "device", "lost_weights"]
    reason: str
    card_share: float | None = None
    """Out of a GPU's memory: how much of it no other process held."""
