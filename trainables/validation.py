"""Scores generated validation images against real ones, whose features are computed once."""

import functools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from model import tensor_file
from model.metrics import paired
from model.metrics.distances import frechet_distance
from model.metrics.evaluator import Evaluator
from model.metrics.lpips import BYTES_PER_PIXEL
from model.metrics.set_scores import Measures
from trainables.objectives import Objective

MOST_KEPT_BYTES = 700 * 2**20  # LPIPS's features of 20 faces at 256 px.


def encode_real_features(evaluator: Evaluator, real: np.ndarray, objective: Objective) -> bytes:
    features = {"photos": evaluator.inception(real)}  # The file's key, in either direction.
    if objective == "dino_fd":
        features["dino"] = evaluator.dino(real)
    return tensor_file.encode("features", features)


def read_real_features(path: Path) -> Measures:
    features, _ = tensor_file.read("features", path)
    return {"inception": features.pop("photos"), **features}


class Validation:
    def __init__(self, evaluator: Evaluator, real_features: Measures, partners: np.ndarray) -> None:
        """`partners` are the real images that the first generated ones should equal."""
        self.evaluator, self.real_features, self.partners = evaluator, real_features, partners

    def scores(self, generated: np.ndarray, objective: Objective) -> dict[str, float]:
        """FID, and the objective if it is another score of images."""
        evaluator, real = self.evaluator, self.real_features
        scores = {"fid": frechet_distance(evaluator.inception(generated), real["inception"])}
        if objective == "dino_fd":
            scores[objective] = frechet_distance(evaluator.dino(generated), real["dino"])
        elif objective in ("lpips", "ssim"):
            scores[objective] = (self.lpips if objective == "lpips" else self.ssim)(generated)
        return scores

    def ssim(self, generated: np.ndarray) -> float:
        pairs = generated[: len(self.partners)], self.partners
        return float(paired.score_pairs(paired.ssim, *pairs, self.evaluator.device).mean())

    def lpips(self, generated: np.ndarray) -> float:
        lpips, kept, distances = self.evaluator.lpips, self._kept_features, []
        batches = self._batches(generated[: len(self.partners)]), self._batches(self.partners)
        for index, (batch, real) in enumerate(zip(*batches, strict=True)):
            real_features = kept[index] if index < len(kept) else lpips.features(real)
            distances.append(lpips.distance(lpips.features(batch), real_features))
        return float(torch.cat(distances).double().mean())

    @functools.cached_property
    def _kept_features(self) -> list[list[Tensor]]:
        """None on a GPU, where they are quick to compute and trials need the memory."""
        room, kept = MOST_KEPT_BYTES * (self.evaluator.device.type == "cpu"), []
        for batch in self._batches(self.partners):
            if (room := room - BYTES_PER_PIXEL * batch[:, 0].numel()) < 0:
                break
            kept.append(self.evaluator.lpips.features(batch))
        return kept

    def _batches(self, pixels: np.ndarray) -> paired.Batches:
        return paired.signed_batches(pixels, self.evaluator.device)
