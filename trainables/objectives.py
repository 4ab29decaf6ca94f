"""The scores that a study can optimise."""

from collections.abc import Mapping
from typing import Literal

Objective = Literal["fid", "dino_fd", "lpips", "ssim", "rank1"]


def as_loss(objective: Objective, score: float) -> float:
    """Signed so that lower is better. Its own inverse."""
    return -score if objective in ("ssim", "rank1") else score


def loss_of(objective: Objective, scores: Mapping[str, float]) -> float:
    """Rank-1 moves in whole sketches, so FID breaks its ties."""
    tie_break = 1e-8 * scores["fid"] if objective == "rank1" else 0
    return as_loss(objective, scores[objective]) + tie_break
