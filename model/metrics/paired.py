"""Scores between each generated image and its true partner."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from model.metrics.fsim import fsim
from model.pixels import to_signed
from model.training.precision import full_precision

SSIM_BORDER, SSIM_SIGMA = 5, 1.5
SSIM_C1, SSIM_C2 = (0.01 * 2) ** 2, (0.03 * 2) ** 2  # For a range of 2.
PIXELS_PER_BATCH = 256 * 256

PairScore = Callable[[Tensor, Tensor], Tensor]
Batches = Iterator[Tensor]


def signed_batches(pixels: np.ndarray, device: torch.device) -> Batches:
    for batch in torch.from_numpy(pixels).split(max(1, PIXELS_PER_BATCH // pixels[0, ..., 0].size)):
        yield to_signed(batch.to(device).float())


@full_precision()
def score_pairs(
    score: PairScore, first: np.ndarray, second: np.ndarray, device: torch.device
) -> np.ndarray:
    """One value for each pair of 8-bit images."""
    pairs = zip(signed_batches(first, device), signed_batches(second, device), strict=True)
    return torch.cat([score(*pair).flatten() for pair in pairs]).double().cpu().numpy()


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Eq. 11, over the places where the whole Gaussian window lies inside the image."""
    offsets = torch.arange(-SSIM_BORDER, SSIM_BORDER + 1, device=first.device)
    window = torch.softmax(-offsets.square() / (2 * SSIM_SIGMA**2), 0)
    moments = torch.cat([first, second, first * first + second * second, first * second], 1)
    planes = moments.shape[1]
    for shape in (1, -1), (-1, 1):
        moments = F.conv2d(moments, window.view(shape).repeat(planes, 1, 1, 1), groups=planes)
    a, b, squares, product = moments.chunk(4, 1)
    structure = (2 * (product - a * b) + SSIM_C2) / (squares - a * a - b * b + SSIM_C2)
    a, b = a + 1, b + 1  # Brightness counts from black.
    return (structure * (2 * a * b + SSIM_C1) / (a * a + b * b + SSIM_C1)).mean((1, 2, 3))


def feature_similarity(first: Tensor, second: Tensor) -> Tensor:
    return fsim((first + 1) * 127.5, (second + 1) * 127.5)
