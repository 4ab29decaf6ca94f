"""Runs the networks that score images. Each is loaded when it is first needed."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from model import pretrained
from model.metrics import paired
from model.metrics.dino import DinoFeatures
from model.metrics.inception import InceptionFeatures
from model.metrics.lpips import Lpips
from model.metrics.set_scores import Measures


class Evaluator:
    def __init__(
        self,
        fid_weights: str,
        device: torch.device,
        find_weights: Callable[[str], Path] = pretrained.weights_file,
    ) -> None:
        self.fid_weights, self.device, self.find_weights = fid_weights, device, find_weights

    @functools.cached_property
    def inception(self) -> InceptionFeatures:
        return InceptionFeatures(self.find_weights(self.fid_weights), self.device)

    @functools.cached_property
    def dino(self) -> DinoFeatures:
        return DinoFeatures(self.find_weights(pretrained.DINO), self.device)

    @functools.cached_property
    def lpips(self) -> Lpips:
        return Lpips(self.find_weights(pretrained.VGG16), self.device)

    def features(self, pixels: np.ndarray) -> Measures:
        return (
            {"inception": self.inception(pixels), "dino": self.dino(pixels)} if len(pixels) else {}
        )

    def measure(self, sets: Sequence[np.ndarray], partners: np.ndarray) -> list[Measures]:
        """Each set of generated images, whose first rows should equal `partners`."""
        pairs = self.against_partners(partners, [pixels[: len(partners)] for pixels in sets])
        return [self.features(pixels) | found for pixels, found in zip(sets, pairs, strict=True)]

    def against_partners(self, real: np.ndarray, sets: Sequence[np.ndarray]) -> list[Measures]:
        """For each set of generated images, the scores of its rows against those of `real`."""
        if not len(real):
            return [{} for _ in sets]
        distances: list[list[Tensor]] = [[] for _ in sets]
        for real_batch, *batches in zip(
            *(paired.signed_batches(pixels, self.device) for pixels in (real, *sets)), strict=True
        ):
            real_features = self.lpips.features(real_batch)
            for found, batch in zip(distances, batches, strict=True):
                found.append(self.lpips.distance(self.lpips.features(batch), real_features))
        return [
            {
                "ssim": paired.score_pairs(paired.ssim, pixels, real, self.device),
                "lpips": torch.cat(found).double().cpu().numpy(),
                "fsim": paired.score_pairs(paired.feature_similarity, pixels, real, self.device),
            }
            for pixels, found in zip(sets, distances, strict=True)
        ]
