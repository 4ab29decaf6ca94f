"""What the driver tells a worker, and what it hears back."""

from dataclasses import dataclass, field
from typing import Literal

from model.method import Method
from trainables.inputs import StudyInputs


@dataclass(frozen=True)
class Assignment:
    inputs: StudyInputs
    folder: str
    """The trial's own, under the root."""
    config: Method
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
    superseded: bool = False
    scores_of_best: dict[str, float] = field(default_factory=dict)
    # The driver adds the rest.
    time: float = 0.0
    study_seconds: float = 0.0
    gpus: float = 0.0


@dataclass(frozen=True)
class Setback:
    kind: Literal["diverged", "out_of_memory", "storage", "device"]
    reason: str
