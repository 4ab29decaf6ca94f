"""The names and ranges of the scores, and the names of their protocols. It needs no PyTorch."""

import math
from collections.abc import Sequence

PAIRED_SCORES = ("ssim", "lpips", "fsim")
TEST_SCORES = ("fid", "kid", "dino_fd", *PAIRED_SCORES)
RECOGNITION_SCORES = ("rank1", "rank5", "rank10", "match_rank1")
HIGHER_IS_BETTER = ("ssim", "fsim", *RECOGNITION_SCORES)

AS_SAVED = "as-saved"
"""Test scores: a generated image has its input's size, as in a file, and is resized from there."""
WORKING_SIZE = "working-size"
"""A generator's output as it is. Validation scores have it, and so has any that names none."""

Interval = tuple[float, float]


def score_range(name: str) -> Interval:
    if name in ("fid", "kid", "dino_fd"):
        return 0.0, math.inf
    return -1.0 if name == "ssim" else 0.0, 1.0


def in_range(name: str, mean: float, interval: Sequence[float]) -> Interval:
    """It keeps the mean, which for KID, an unbiased estimate, may lie a little below 0."""
    lowest, highest = score_range(name)
    return max(interval[0], min(lowest, mean)), min(interval[1], max(highest, mean))
