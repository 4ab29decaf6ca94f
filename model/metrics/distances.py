"""FID and KID between two sets of features, in double precision."""

from typing import NamedTuple

import numpy as np

KERNEL_ROWS = 512


class Distance(NamedTuple):
    """With each image's influence on it, to first order.

    Drawing other images would move the value as it would move the sum of these terms. Unlike
    resampling, that needs no smaller or repeated sample, whose FID is higher.
    """

    value: float
    first: np.ndarray
    second: np.ndarray


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Eq. 14, without a matrix square root.

    With covariances A'A and B'B, the trace of the root of their product is the sum of the singular
    values of AB', a matrix with no more rows than there are images.
    """
    a, b = (_fewest_rows(_factor(features)) for features in (first, second))
    spread = np.square(a).sum() + np.square(b).sum() - 2 * np.linalg.norm(a @ b.T, "nuc")
    return max(0.0, float(np.square(_gap(first, second)).sum() + spread))


def frechet_with_influence(first: np.ndarray, second: np.ndarray) -> Distance:
    def influence(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The derivative by an image's weight, through the mean, the trace and the root."""
        a, count = _factor(own), len(own)
        cross = a @ _fewest_rows(_factor(other)).T
        squares, directions = np.linalg.eigh(cross.T @ cross)
        kept = squares > 1e-12 * squares[-1]
        in_root = np.square(cross @ directions[:, kept]) @ squares[kept] ** -0.5
        in_mean = 2 * np.sqrt(count - 1) / count * (a @ _gap(own, other))
        return _centred(in_mean + np.square(a).sum(1) - in_root)

    value = frechet_distance(first, second)
    return Distance(value, influence(first, second), influence(second, first))


def kernel_distance(first: np.ndarray, second: np.ndarray) -> Distance:
    """The unbiased squared MMD with the cubic kernel, over all images and not random subsets."""
    a, b = first.astype(np.float64), second.astype(np.float64)

    def totals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        blocks = (x[start : start + KERNEL_ROWS] @ y.T for start in range(0, len(x), KERNEL_ROWS))
        return np.concatenate([((block / x.shape[1] + 1) ** 3).sum(1) for block in blocks])

    def excess(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How much more each of `x` is like the rest of its own set than like the other."""
        within = (totals(x, x) - (np.square(x).mean(1) + 1) ** 3) / (len(x) - 1)
        return within - totals(x, y) / len(y)

    sides = excess(a, b), excess(b, a)
    value = float(sum(side.mean() for side in sides))
    return Distance(value, *(2 * _centred(side) / len(side) for side in sides))


def _gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.mean(0, dtype=np.float64) - second.mean(0, dtype=np.float64)


def _factor(features: np.ndarray) -> np.ndarray:
    return (features - features.mean(0, dtype=np.float64)) / np.sqrt(len(features) - 1)


def _fewest_rows(factor: np.ndarray) -> np.ndarray:
    """R'R is the same covariance."""
    return np.asarray(np.linalg.qr(factor, mode="r")) if len(factor) > factor.shape[1] else factor


def _centred(terms: np.ndarray) -> np.ndarray:
    return terms - terms.mean()
