"""Checks of the CUDA path, which the tests and `benchmarks.gpu` run where there is a GPU."""

import dataclasses
import gc
import math
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.equivalence import step_gaps
from model.he_cyclegan.method import HECycleGAN
from model.inference.translation import translate_pixels
from model.recognition.recogniser import Recogniser
from model.recognition.settings import RecogniserSettings
from model.training.precision import training_precision
from model.training.trainer import Trainer

CUDA = torch.device("cuda")
SMALL = HECycleGAN(
    image_size=64, width=16, residual_blocks=3, epochs=20, flip=True, augment=True, average_epochs=1
)
PIXELS = np.random.default_rng(0).integers(256, size=(2, 8, 64, 64, 3), dtype=np.uint8)


def _trainer(config: HECycleGAN = SMALL, precision: torch.dtype | None = None) -> Trainer:
    return Trainer(config, PIXELS[0], PIXELS[1], CUDA, precision=precision)


def equals_the_transcription() -> None:
    paper = SMALL.baseline()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        exact = step_gaps(paper, CUDA, steps=1)
    assert exact["losses"] < 1e-4 and exact["gradients"] < 1e-2, exact
    mixed = step_gaps(paper, CUDA, steps=1, precision=training_precision(CUDA))
    assert mixed["losses"] < 2e-2, mixed


def the_graph_is_used_and_trains_as_eager_steps_do() -> None:
    for precision in {training_precision(CUDA), torch.float16}:
        graphed, eager = _trainer(precision=precision), _trainer(precision=precision)
        eager.replay = eager.step
        for _ in range(4):
            ours, theirs = graphed.train_epoch(), eager.train_epoch()
        assert graphed.replay is not graphed.step, f"the {precision} graph was refused"
        assert math.isclose(ours["cycle"], theirs["cycle"], rel_tol=0.05), (ours, theirs)


def the_graph_sees_recognisers_that_are_tuned_after_its_capture() -> None:
    config = dataclasses.replace(SMALL, identity_weight=30, identity_rounds=9, recogniser_steps=2)
    start = Recogniser(RecogniserSettings(), config.image_size, None)
    graphed, eager = (
        Trainer(config, PIXELS[0], PIXELS[1], CUDA, recogniser=start) for _ in range(2)
    )
    eager.replay = eager.step
    for _ in range(4):
        ours, theirs = (t.train_epoch()["identity_perception"] for t in (graphed, eager))
    assert graphed.replay is not graphed.step, "the graph was refused"
    assert math.isclose(ours, theirs, rel_tol=0.1), (ours, theirs)


def no_step_waits_for_the_host() -> None:
    trainer = _trainer()
    trainer.train_epoch()
    trainer.begin_epoch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def a_checkpoint_resumes_and_translates_alike_on_cpu() -> None:
    first, second = _trainer(), _trainer()
    on_cpu = Trainer(SMALL, PIXELS[0], PIXELS[1], torch.device("cpu"))
    first.train_epoch()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "checkpoint")).write_bytes(first.snapshot()())
        second.restore(path)
        on_cpu.restore(path)
    here, there = (
        translate_pixels(t.generators()["sketch_to_photo"], PIXELS[0]) for t in (first, on_cpu)
    )
    assert np.abs(here.astype(int) - there).max() <= 1
    assert math.isclose(first.train_epoch()["cycle"], second.train_epoch()["cycle"], rel_tol=0.02)


def memory_is_flat_over_trials() -> None:
    reserved = []
    for alpha in range(1, 7):
        _trainer(dataclasses.replace(SMALL, alpha=alpha)).train_epoch()
        gc.collect()
        torch.cuda.empty_cache()
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] <= reserved[1] + 16 * 2**20, reserved


CHECKS = (
    equals_the_transcription,
    the_graph_is_used_and_trains_as_eager_steps_do,
    the_graph_sees_recognisers_that_are_tuned_after_its_capture,
    no_step_waits_for_the_host,
    a_checkpoint_resumes_and_translates_alike_on_cpu,
    memory_is_flat_over_trials,
)
