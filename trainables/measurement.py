"""Tries a configuration for a moment, to learn its time, memory and size on a real worker."""

import dataclasses
import time
from dataclasses import dataclass

import torch
from numpy.random import default_rng
from torchvision.models import Inception3

from model.inference.weights_file import encode_weights
from model.method import Method
from model.recognition.fine_tuning import PAIRS_PER_BATCH, fine_tune
from model.recognition.recogniser import Recogniser
from model.recognition.settings import Recognition
from model.size import width_and_height
from model.training.perceptual import PerceptualFeatures
from model.training.precision import full_precision
from model.training.trainer import Trainer
from trainables.devices import trial_device

STEPS = 3


@dataclass(frozen=True)
class Measurement:
    step_seconds: float
    scoring_seconds: float
    """For one image."""
    checkpoint_bytes: int
    weights_bytes: int
    gpu_share: float | None
    """The part of the card's memory that one trial needs."""


def measure(
    config: Method,
    recognition: Recognition | None,
    image_count: int,
    on_gpu: bool,
    threads: int,
) -> Measurement | None:
    """On noise, so that it needs nothing from storage. None if the GPU runs out of memory."""
    torch.set_num_threads(threads)
    device = trial_device(on_gpu)
    width, height = width_and_height(config.image_size)
    noise = torch.randint(
        256, (STEPS * config.batch_size, height, width, 3), dtype=torch.uint8
    ).numpy()
    recogniser = (
        Recogniser(recognition.recogniser, config.image_size, None) if recognition else None
    )
    config = dataclasses.replace(config, epochs=100_000)  # So that no work falls between epochs.
    try:
        features = PerceptualFeatures(None, device)
        trainer = Trainer(config, noise, noise, device, features, recogniser=recogniser)
        # A large step on a CPU dwarfs its warm-up.
        if device.type == "cuda" or width * height <= 128**2:
            trainer.train_epoch()
        started = time.perf_counter()
        trainer.train_epoch()
        seconds = (time.perf_counter() - started) / STEPS
        if trainer.recognisers and device.type == "cuda":  # Its batches may need the most memory.
            batch = trainer.step.pixels[0][[0] * PAIRS_PER_BATCH]
            people = torch.arange(PAIRS_PER_BATCH, device=device)
            fine_tune(
                trainer.recognisers.photo, batch, batch, people, default_rng(0), 1, 0.01, False
            )
    except torch.OutOfMemoryError:
        return None
    checkpoint = sum(tensor.nbytes for tensor in trainer.step.state().values())
    weights = len(encode_weights(trainer.step.generators, config, 0, trainer.recognisers))
    share = _gpu_share(image_count * noise[0].nbytes) if device.type == "cuda" else None
    return Measurement(seconds, _scoring_seconds(device), checkpoint, weights, share)


def _scoring_seconds(device: torch.device) -> float:
    network = Inception3(aux_logits=False, init_weights=False).eval().to(device)
    images = torch.rand(4, 3, 299, 299, device=device).contiguous(memory_format=torch.channels_last)
    with full_precision():
        network(images).cpu()
        started = time.perf_counter()
        network(images).cpu()
    return (time.perf_counter() - started) / len(images)


def _gpu_share(image_bytes: int) -> float:
    free, total = torch.cuda.mem_get_info()
    context = total - free - torch.cuda.memory_reserved()
    scoring = 2 * 2**30  # An allowance for Inception and a batch of translations.
    return (context + torch.cuda.max_memory_reserved() + scoring + image_bytes) / total
