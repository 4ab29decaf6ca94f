"""The part of `benchmarks.gpu` that trains the paper's configuration, over one call or several."""

import dataclasses
import functools
import json
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn

from benchmarks.gpu_setup import Setup
from model import pretrained
from model.backbone import read_weights
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.inference.translation import translate_pixels
from model.inference.weights_file import encode_weights, read_generators
from model.metrics.distances import frechet_distance
from model.metrics.inception import InceptionFeatures
from model.training.trainer import Trainer

EPOCHS_A_SCORE, SECONDS_A_CHECKPOINT = 5, 120
CHECKPOINT, BEST, PROGRESS = "checkpoint.safetensors", "best.safetensors", "progress.json"


def write_small_inception(path: Path) -> None:
    """The convolutions in fp16 and no classifier: 44 MB, for machines that take small uploads."""
    weights = read_weights(pretrained.weights_file(pretrained.INCEPTION))
    kept = {k: v for k, v in weights.items() if not k.startswith(("fc.", "AuxLogits."))}
    with path.open("xb") as file:
        file.write(
            safetensors.torch.save({k: v.half() if v.ndim > 1 else v for k, v in kept.items()})
        )


def read_inception(path: Path, device: torch.device) -> InceptionFeatures:
    weights = {k: v.float() if v.is_floating_point() else v for k, v in read_weights(path).items()}
    with tempfile.TemporaryDirectory() as folder:
        safetensors.torch.save_file(weights, widened := Path(folder, "inception.safetensors"))
        return InceptionFeatures(widened, device)


def train(
    setup: Setup, data: str, inception: Path, epochs: int, folder: Path, deadline: float
) -> dict[str, Any] | None:
    """Scores as a trial does. At `deadline` it saves and returns None; the next call goes on."""
    config = dataclasses.replace(setup.paper, epochs=epochs)
    dataset = load_dataset(DataSource(data), config.image_size)
    features = read_inception(inception, setup.device)
    reference = features(dataset.reference_photos)

    def fid(generators: nn.ModuleDict, sketches: np.ndarray, real: np.ndarray) -> float:
        photos = translate_pixels(generators["sketch_to_photo"], sketches)
        return frechet_distance(features(photos), real)

    started = time.perf_counter()
    trainer = Trainer(config, dataset.train.sketches, dataset.train.photos, setup.device)
    progress: dict[str, Any] = {"fids": {}, "epoch_seconds": [], "seconds": 0.0}
    if (folder / CHECKPOINT).exists():
        trainer.restore(folder / CHECKPOINT)
        progress = json.loads((folder / PROGRESS).read_text())
    fids, epoch_seconds, saved_at = progress["fids"], progress["epoch_seconds"], started
    started -= progress["seconds"]
    best, stopping = None, trainer.epoch == epochs
    writes: list[Future[None]] = []
    with ThreadPoolExecutor(1) as writer:

        def write(name: str, encode: Callable[[], bytes]) -> None:
            writes.append(writer.submit(_write, folder / name, encode))

        while not stopping:
            epoch_started = time.perf_counter()
            trainer.train_epoch()
            epoch_seconds[trainer.epoch - 1 :] = [time.perf_counter() - epoch_started]
            if trainer.epoch % EPOCHS_A_SCORE == 0 or trainer.epoch == epochs:
                generators = trainer.generators()
                score = fid(generators, dataset.validation.sketches, reference)
                if score < min(fids.values(), default=np.inf):
                    best = functools.partial(encode_weights, generators, config, trainer.epoch)
                fids[str(trainer.epoch)] = score
            now = time.perf_counter()
            stopping = trainer.epoch == epochs or now > deadline
            if stopping or now > saved_at + SECONDS_A_CHECKPOINT:
                saved_at, progress["seconds"] = now, now - started
                if best:
                    write(BEST, best)
                write(PROGRESS, json.dumps(progress).encode)
                write(CHECKPOINT, trainer.snapshot())
                best = None
    for written in writes:
        written.result()
    if trainer.epoch < epochs:
        return None

    test, (generators, _) = dataset.test, read_generators(folder / BEST, setup.device, config)
    real = features(test.photos)
    best_epoch = min(fids, key=fids.get)
    return {
        "best_epoch": int(best_epoch),
        "validation_fid": fids[best_epoch],
        "test_fid": fid(generators, test.sketches, real),
        "floor_fid": frechet_distance(reference, real),
        "seconds": progress["seconds"],
        # By the median epoch, since the first of each call includes the start-up check.
        "share_in_steps": float(np.median(epoch_seconds)) * epochs / progress["seconds"],
    }


def _write(path: Path, encode: Callable[[], bytes]) -> None:
    partial = path.with_suffix(".partial")
    partial.write_bytes(encode())
    partial.replace(path)
