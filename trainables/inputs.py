"""What all trials of a study share."""

from dataclasses import dataclass

from model.method import Direction
from model.recognition.settings import Recognition
from trainables.objectives import Objective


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
    direction: Direction = "sketch-to-photo"
    init: str | None = None
    """The key of the weights that every trial starts from."""
    checkpoint_seconds: float = 120
    on_gpu: bool = False
    threads: int = 1
