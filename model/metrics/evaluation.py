"""All scores of a set of generated images against real ones."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from model import pretrained
from model.data.folders import image_files, read_resized
from model.data.pairing import pair_by_name
from model.errors import InputError
from model.metrics import paired
from model.metrics.distances import frechet_distance, kernel_distance
from model.metrics.inception import InceptionFeatures
from model.training.precision import best_device

SIZES = range(32, 2049)
PAIRED_SCORES = ("ssim", "lpips", "fsim")
_MEASURES: dict[str, paired.PairScore] = {"ssim": paired.ssim, "fsim": paired.feature_similarity}


class Evaluator:
    def __init__(
        self,
        fid_weights: str,
        device: torch.device,
        find_weights: Callable[[str], Path] = pretrained.weights_file,
    ) -> None:
        self.device, self.find_weights = device, find_weights
        self.features = InceptionFeatures(find_weights(fid_weights), device)

    @functools.cached_property
    def lpips(self) -> paired.PairScore:
        return paired.load_lpips(self.find_weights(pretrained.VGG16), self.device)

    def against_set(self, generated: np.ndarray, real_features: np.ndarray) -> dict[str, float]:
        features = self.features(generated)
        return {
            "fid": frechet_distance(features, real_features),
            "kid": kernel_distance(features, real_features),
        }

    def against_partners(self, name: str, generated: np.ndarray, real: np.ndarray) -> float:
        measure = self.lpips if name == "lpips" else _MEASURES[name]
        return float(paired.score_pairs(measure, generated, real, self.device).mean())


def evaluate_folders(generated: Path, real: Path, size: int, weights_name: str) -> dict[str, Any]:
    if size not in SIZES:
        raise InputError(f"--size is {size}; it must be from {SIZES[0]} to {SIZES[-1]}")
    files = image_files(generated), image_files(real)
    for folder, found in zip((generated, real), files, strict=True):
        if len(found) < 2:
            raise InputError(f"too few images: {folder} has {len(found)}, and FID needs 2 or more")
    pairs = pair_by_name(*files)
    pixels = [read_resized(found, size) for found in files]
    rows = [{path: row for row, path in enumerate(found)} for found in files]
    partners = [pixels[side][[rows[side][pair[side]] for pair in pairs]] for side in (0, 1)]

    weights = pretrained.weights_file(weights_name)
    evaluator = Evaluator(weights_name, best_device())
    counts = {"generated": len(files[0]), "real": len(files[1]), "pairs": len(pairs)}
    return {
        **evaluator.against_set(pixels[0], evaluator.features(pixels[1])),
        **{n: evaluator.against_partners(n, *partners) if pairs else None for n in PAIRED_SCORES},
        "protocol": pretrained.protocol(weights_name, weights, size, **counts),
    }
