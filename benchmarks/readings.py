"""Other readings of HFFE and MSWED than ours, each added to CycleGAN and scored over seeds.

The score is the best validation FID, as in a study, with that epoch's SSIM.
The test set is not opened.
"""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
import statistics
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.record_curves import Recorder
from benchmarks.timing import print_rows
from model.he_cyclegan.discriminators import MSWED, WaveletModule
from model.he_cyclegan.generator import HFFE
from model.he_cyclegan.method import HECycleGAN
from model.layers.norm import normalise
from model.layers.patchgan import NormalisedConv
from model.metrics.paired import score_pairs, ssim
from model.training import step

CYCLEGAN = HECycleGAN(
    image_size=64,
    width=16,
    residual_blocks=3,
    epochs=10,
    generator_lr=1e-3,
    discriminator_lr=1e-3,
    hffe_tap1=False,
    hffe_tap2=False,
    hffe_tap3=False,
    mswed_depth=0,
)
SCORED_EPOCHS = 6, 8, 10


class ConcatenatingEdges(MSWED):
    def __init__(self, w: int, depth: int) -> None:
        super().__init__(w, depth)
        widths = [w * min(2**scale, 4) for scale in range(depth + 1)]
        joined = [w, *(2 * width for width in widths[1:])]
        self.down = nn.ModuleList(
            NormalisedConv(inputs, outputs, 3, stride=2)
            for inputs, outputs in zip(joined, widths[1:], strict=False)
        )
        self.last = nn.Conv2d(joined[-1], widths[-1], 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        features = self.wavelets[0](images)
        for scale, down in enumerate(self.down, 1):
            images = F.avg_pool2d(images, 2)
            features = torch.cat([down(features), self.wavelets[scale](images)], 1)
        return self.regression(F.adaptive_avg_pool2d(self.last(features), 2).flatten(1))


class NormalisedWavelets(WaveletModule):
    """Ours start hundreds of times weaker than the features that they are added to."""

    def forward(self, images: Tensor) -> Tensor:
        return normalise(super().forward(images))


class Gated(HFFE):
    """Its gain starts at 0, as a bias does, so the network starts as CycleGAN."""

    def __init__(self, channels: int, eca: bool) -> None:
        super().__init__(channels, eca)
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.bias * super().forward(features)


def initialise_as_pytorch_does(
    network: nn.Module, random: torch.Generator, ours: Callable[..., None] = step.initialise
) -> None:
    ours(network, random)
    for edge in (module for module in network.modules() if isinstance(module, MSWED)):
        for layer in edge.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.reset_parameters()


TAPS = {"hffe_tap1": True, "hffe_tap2": True, "hffe_tap3": True}
EDGE = {"mswed_depth": 4}
PAPERS_RATE = {"generator_lr": 2e-4, "discriminator_lr": 2e-4}
READINGS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {  # Fields, and what is replaced.
    "CycleGAN": ({}, {}),
    "HFFE": (TAPS, {}),
    "HFFE, concatenating": (TAPS | {"hffe_concatenates": True}, {}),
    "HFFE, gain from 0": (TAPS, {"model.he_cyclegan.generator.HFFE": Gated}),
    "HFFE, without tap 1": (TAPS | {"hffe_tap1": False}, {}),
    "MSWED": (EDGE, {}),
    "MSWED, concatenating": (EDGE, {"model.he_cyclegan.discriminators.MSWED": ConcatenatingEdges}),
    "MSWED, normalised wavelets": (
        EDGE,
        {"model.he_cyclegan.discriminators.WaveletModule": NormalisedWavelets},
    ),
    "MSWED, PyTorch's initialisation": (
        EDGE,
        {"model.training.step.initialise": initialise_as_pytorch_does},
    ),
    "MSWED, a quarter as wide": (
        EDGE,
        {"model.he_cyclegan.discriminators.MSWED": lambda w, d: MSWED(w // 4, d)},
    ),
    "MSWED, edge_weight 0.1": (EDGE | {"edge_weight": 0.1}, {}),
    "CycleGAN at the paper's rate": (PAPERS_RATE, {}),
    "MSWED at the paper's rate": (EDGE | PAPERS_RATE, {}),
}
_recorder = functools.cache(Recorder)


def score(data: str, reading: str, seed: int) -> tuple[float, float]:
    recorder, (fields, replaced) = _recorder("quick", data), READINGS[reading]
    torch.manual_seed(seed)
    with contextlib.ExitStack() as stack:
        for target, replacement in replaced.items():
            stack.enter_context(mock.patch(target, replacement))
        config = dataclasses.replace(CYCLEGAN, seed=seed, **fields)
        _, fid, photos = min(
            recorder.validations(config, SCORED_EPOCHS), key=lambda found: found[1]
        )
    return fid, score_pairs(ssim, photos, recorder.data.validation.photos, recorder.device).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=READINGS, default=list(READINGS))
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    runs = list(itertools.product([options.data], options.only, range(options.seeds)))
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        scores = iter(pool.starmap(score, runs, chunksize=1))
    rows = []
    for reading in options.only:
        row: dict[str, Any] = {"reading": reading}
        by_seed = itertools.islice(scores, options.seeds)
        for name, found in zip(("fid", "ssim"), zip(*by_seed, strict=True), strict=True):
            row |= {
                name: statistics.fmean(found),
                f"least_{name}": min(found),
                f"most_{name}": max(found),
            }
        rows.append(row)
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()
