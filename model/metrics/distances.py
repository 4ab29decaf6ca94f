"""FID and KID between two sets of features, in double precision."""

import numpy as np


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Eq. 14, without a matrix square root.

    With covariances A'A and B'B, the trace of the root of their product is the sum of the singular
    values of AB', a matrix with no more rows than there are images.
    """
    (first_mean, a), (second_mean, b) = _mean_and_factor(first), _mean_and_factor(second)
    spread = np.square(a).sum() + np.square(b).sum() - 2 * np.linalg.norm(a @ b.T, "nuc")
    return max(0.0, float(np.square(first_mean - second_mean).sum() + spread))


def _mean_and_factor(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = features.mean(0, dtype=np.float64)
    factor = (features - mean) / np.sqrt(len(features) - 1)
    if len(factor) > factor.shape[1]:  # R'R is the same covariance, with fewer rows.
        factor = np.linalg.qr(factor, mode="r")
    return mean, factor


def kernel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The unbiased squared MMD with the cubic kernel, over all images and not random subsets."""
    a, b = first.astype(np.float64), second.astype(np.float64)

    def total(x: np.ndarray, y: np.ndarray) -> float:
        blocks = (x[start : start + 512] @ y.T for start in range(0, len(x), 512))
        return sum(float(((block / x.shape[1] + 1) ** 3).sum()) for block in blocks)

    def mean_within(x: np.ndarray) -> float:
        diagonal = float(((np.square(x).mean(1) + 1) ** 3).sum())
        return (total(x, x) - diagonal) / (len(x) * (len(x) - 1))

    return mean_within(a) + mean_within(b) - 2 * total(a, b) / (len(a) * len(b))
