"""The parts of `benchmarks.gpu` that check. Each returns what it saw, or raises."""

import dataclasses
import gc
import math
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.equivalence import step_gaps
from benchmarks.gpu_setup import Setup
from model.inference.translation import translate_pixels
from model.method import Method
from model.pix2pix.method import Pix2Pix
from model.recognition.recogniser import Recogniser
from model.recognition.settings import RecogniserSettings
from model.training.agreement import NormCall, PlainStep, check_kernel
from model.training.fast_path import CANDIDATES, FUSED, PLAIN, STREAMS
from model.training.perceptual import PerceptualFeatures
from model.training.starting_state import StartingState
from model.training.trainer import Trainer

OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("flip", "augment", "judge_reconstructions"), True),
    **{f"{term}_weight": 1 for term in ("paired_l1", "perceptual", "cyclic_synthesis")},
    "long_cycle_weight": 1,
    "projected_weight": 1,
    "shift": 0.04,
    "restyle": 0.5,
    "identity_weight": 30,
    "recogniser_steps": 1,
    "average_epochs": 1.5,
}
CONCURRENT_OPTIONS: dict[str, Any] = OPTIONS | {"cyclic_synthesis_weight": 0}
# The shape, the margin, the slope (None is padding alone), and whether a residual is added.
AWKWARD_CALLS = [
    ((2, 70, 17, 19), 1, 0.0, False),
    ((1, 16, 21, 14), 0, 1.0, True),
    ((2, 5, 8, 9), 3, 0.2, True),
    ((1, 3, 11, 8), 3, 0.0, False),
    ((3, 8, 2, 3), 0, 0.2, False),
    ((1, 70, 19, 17), 1, None, False),
    ((2, 6, 10, 8), 3, None, False),
]
PAPER_CALLS = [
    ((3, 256, 64, 64), 1, 0.0, False),
    ((3, 64, 256, 200), 3, 0.0, True),
    ((2, 512, 31, 31), 0, 0.2, False),
    ((3, 256, 64, 50), 1, None, False),
]


def kernels(setup: Setup) -> dict[str, float]:
    """The fused norm against PyTorch's, forward and backward: alone, and in Pix2Pix's step."""

    def worst(calls: list[Any], dtype: torch.dtype) -> float:
        checked = (NormCall(shape, dtype, *rest) for shape, *rest in calls)
        return max(check_kernel(FUSED.kernels(), call, setup.device) for call in checked)

    gaps = {}
    for dtype in torch.float32, *setup.precisions:
        # With few programs, each takes several tiles even of these small features.
        with mock.patch("model.layers.fused_norm.PROGRAMS_A_SAMPLE", 8):
            gaps[str(dtype)] = worst(AWKWARD_CALLS, dtype)
        if setup.device.type == "cuda":
            gaps[f"{dtype} at the paper's size"] = worst(PAPER_CALLS, dtype)
    unet = Pix2Pix(image_size=setup.small.image_size, width=setup.small.width)
    PlainStep(StartingState(setup.trainer(unet, precision=setup.precisions[0]).step)).check(FUSED)
    return gaps


def transcription(setup: Setup) -> dict[str, Any]:
    """Each path against the literal transcription, in each precision, on images that are wide."""
    side, seen = setup.small.image_size, {}
    assert isinstance(side, int)
    config = dataclasses.replace(setup.small, image_size=(side * 3 // 2, side), mswed_depth=None)
    paths = (*CANDIDATES, STREAMS) if setup.device.type == "cuda" else CANDIDATES
    for path in PLAIN, *paths:
        for precision in torch.float32, *setup.precisions:
            gaps = step_gaps(config, setup.device, 1, precision, path)
            losses, gradients = (1e-4, 2e-2) if precision == torch.float32 else (2e-2, 0.7)
            assert gaps["losses"] < losses and gaps["gradients"] < gradients, (path.name, gaps)
            seen[f"{path.name}, {precision}"] = gaps["losses"], gaps["gradients"]
    return seen


def graphs(setup: Setup) -> dict[str, Any]:
    """Both methods and all options train in a graph as plain eager steps do, in each precision."""
    small, seen = setup.small, {}
    configs: dict[str, Method] = {
        "the paper's": small,
        # With a round after each epoch, the graph must see recognisers tuned after its capture.
        "all options": dataclasses.replace(
            small, **OPTIONS, hffe_concatenates=True, identity_rounds=small.epochs
        ),
        "on streams": dataclasses.replace(small, **CONCURRENT_OPTIONS),
        "pix2pix": Pix2Pix(image_size=64, width=small.width),
    }
    recogniser = Recogniser(RecogniserSettings(), small.image_size, None)
    features = PerceptualFeatures(None, setup.device)
    for name, config in configs.items():
        for precision in setup.precisions:
            options = {"perceptual_features": features, "recogniser": recogniser}
            fast, plain = (
                setup.trainer(config, min(8, setup.steps), precision=precision, **options)
                for _ in range(2)
            )
            plain.check = None
            setup.train_on(setup.streams if fast.step.is_concurrent else setup.fused, fast)
            plain.train_epoch()
            for _ in range(setup.epochs):
                ours, theirs = fast.train_epoch(), plain.train_epoch()
            # The adversarial losses of two runs soon part, whatever the cause of the first gap.
            for term in {"cycle", "l1", "identity_perception"} & ours.keys():
                seen[f"{name}, {precision}, {term}"] = both = ours[term], theirs[term]
                assert math.isclose(*both, rel_tol=0.15), seen
    return seen


def races(setup: Setup) -> dict[str, float]:
    """One paper-size step, replayed many times, varies no more on several streams than on one."""
    spreads = []
    for path in setup.fused, setup.streams:
        trainer = setup.trainer(setup.paper)
        setup.train_on(path, trainer)
        assert trainer.replay
        trainer.begin_epoch()
        start, first, gaps = StartingState(trainer.step), None, []
        for _ in range(2 * setup.steps):
            start.run(trainer.replay, 1)
            gradient = torch.cat([optimizer.gradient for optimizer in trainer.step.optimizers])
            first = gradient if first is None else first
            gaps.append((gradient - first).norm() / first.norm())
        spreads.append(float(torch.stack(gaps).max()))
    assert spreads[1] <= 3 * spreads[0] + 0.01, spreads
    return {"one_stream": spreads[0], "several_streams": spreads[1]}


def resume(setup: Setup) -> dict[str, float]:
    """A snapshot fetched after further steps goes on as the original, and translates on the CPU."""
    first, second = (setup.trainer(setup.small) for _ in range(2))
    second.check = first.check
    sketches, photos = (pixels.cpu().numpy() for pixels in first.step.pixels)
    on_cpu = Trainer(setup.small, sketches, photos, torch.device("cpu"))
    first.train_epoch()
    encode, generator = first.snapshot(), first.generators()["sketch_to_photo"]
    went_on = first.train_epoch()["cycle"]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "checkpoint")).write_bytes(encode())
        second.restore(path)
        on_cpu.restore(path)
    here = translate_pixels(generator, sketches).astype(int)
    gap = np.abs(here - translate_pixels(on_cpu.generators()["sketch_to_photo"], sketches)).max()
    resumed = second.train_epoch()["cycle"]
    assert gap <= 1 and math.isclose(went_on, resumed, rel_tol=0.05), (gap, went_on, resumed)
    return {"grey_levels": int(gap), "cycle": went_on, "cycle_resumed": resumed}


def memory(setup: Setup) -> dict[str, Any]:
    """The peak of each of several paper-size trials in one process, and what each leaves behind."""
    peaks, left, check = [], [], None
    for alpha in range(1, setup.epochs + 2):
        if torch.cuda.is_initialized():
            torch.cuda.reset_peak_memory_stats()
        trainer = setup.trainer(dataclasses.replace(setup.paper, alpha=float(alpha)))
        trainer.check = check = check or trainer.check
        trainer.train_epoch()
        trainer.snapshot()
        del trainer
        gc.collect()
        torch.cuda.empty_cache()
        peaks.append(torch.cuda.max_memory_reserved() / 2**20)
        left.append(torch.cuda.memory_reserved() / 2**20)
    assert left[-1] <= left[1] + 16, left
    return {"peak_mib": peaks, "left_mib": left}
