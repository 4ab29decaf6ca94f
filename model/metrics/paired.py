"""Scores between each generated image and its true partner."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from model.backbone import read_weights
from model.metrics.fsim import fsim
from model.pixels import to_signed
from model.training.precision import full_precision

SSIM_BORDER = 5
PIXELS_PER_BATCH = 256 * 256

PairScore = Callable[[Tensor, Tensor], Tensor]


def score_pairs(
    score: PairScore, first: np.ndarray, second: np.ndarray, device: torch.device
) -> np.ndarray:
    """One value for each pair of 8-bit images."""
    batch_size = max(1, PIXELS_PER_BATCH // first.shape[1] ** 2)
    batches = (torch.from_numpy(pixels).split(batch_size) for pixels in (first, second))
    with full_precision():
        scores = [
            score(to_signed(a.to(device)), to_signed(b.to(device))).flatten()
            for a, b in zip(*batches, strict=True)
        ]
    return torch.cat(scores).double().cpu().numpy()


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Eq. 11. torchmetrics' own mean takes in the padded border, so its map is cropped here."""
    from torchmetrics.functional.image import structural_similarity_index_measure as measure

    _, full = measure(first + 1, second + 1, data_range=2.0, return_full_image=True)
    return full[..., SSIM_BORDER:-SSIM_BORDER, SSIM_BORDER:-SSIM_BORDER].mean((1, 2, 3))


def feature_similarity(first: Tensor, second: Tensor) -> Tensor:
    return fsim((first + 1) * 127.5, (second + 1) * 127.5)


def load_lpips(backbone: Path, device: torch.device) -> PairScore:
    """Eq. 13: the lpips package's VGG heads, on VGG-16 weights from a file."""
    import lpips

    with warnings.catch_warnings(action="ignore"):  # It calls torchvision in a deprecated way.
        network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    weights = read_weights(backbone)
    by_slice = {
        key: weights["features." + key.partition(".")[2]] for key in network.net.state_dict()
    }
    network.net.load_state_dict(by_slice)
    return network.eval().to(device, memory_format=torch.channels_last)
