"""Runs the product's step and the transcription's from the same weights, and measures the gaps."""

import itertools
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from benchmarks.step import noise
from benchmarks.transcription import Transcription
from model.he_cyclegan.method import HECycleGAN
from model.pixels import to_signed
from model.training.fast_path import PLAIN, FastPath
from model.training.flat_adam import flattened
from model.training.precision import training_settings
from model.training.starting_state import SAFE_LOSS_SCALE
from model.training.trainer import Trainer


def paired_parameters(ours: nn.Module, literal: nn.Module) -> Iterator[tuple[Tensor, Tensor]]:
    """The transcription's other parameters are biases that an instance norm removes."""
    cancelled = set()
    for module in literal.modules():
        layers = list(module.children())
        for layer, following in itertools.pairwise(layers):
            if isinstance(following, nn.InstanceNorm2d):
                cancelled.add(id(layer.bias))
    theirs = [parameter for parameter in literal.parameters() if id(parameter) not in cancelled]
    return zip(ours.parameters(), theirs, strict=True)


def step_gaps(
    config: HECycleGAN,
    device: torch.device,
    steps: int,
    precision: torch.dtype,
    path: FastPath = PLAIN,
) -> dict[str, float]:
    """The largest relative difference in the losses, the gradients and the weights' updates."""
    sketches, photos = noise(config, steps * config.batch_size)
    trainer = Trainer(config, sketches, photos, device, precision=precision)
    trainer.step.fast_path = path
    if trainer.step.loss_scale:
        trainer.step.loss_scale.scale.fill_(SAFE_LOSS_SCALE)
    with training_settings(precision):
        return _gaps(trainer, Transcription(config, device), steps)


def _gaps(trainer: Trainer, literal: Transcription, steps: int) -> dict[str, float]:
    step = trainer.step
    trainer.begin_epoch()
    sides = [
        (
            step.generator_optimizer,
            step.generators,
            nn.ModuleList([literal.g_photo, literal.g_sketch]),
        ),
        (
            step.discriminator_optimizer,
            step.discriminators,
            nn.ModuleList([literal.d_photo, literal.d_sketch]),
        ),
    ]
    for _, network, counterpart in sides:
        for own, theirs in paired_parameters(network, counterpart):
            theirs.data.copy_(own)
    starts = [optimizer.weights.clone() for optimizer, _, _ in sides]

    gaps = dict.fromkeys(("losses", "gradients", "updates"), 0.0)

    def compare(name: str, own: Tensor, theirs: Tensor) -> None:
        gap = float((own - theirs.detach()).norm() / theirs.detach().norm())
        gaps[name] = math.inf if math.isnan(gap) else max(gaps[name], gap)

    for position in range(steps):
        x, y = (to_signed(step.pixels[d][step.plan["images"][position, d]]) for d in (0, 1))
        step.loss_sums.zero_()
        step()
        compare(
            "losses", step.loss_sums[-2:], torch.stack(literal.step(x.contiguous(), y.contiguous()))
        )
        for (optimizer, network, counterpart), start in zip(sides, starts, strict=True):
            weights = [parameter for _, parameter in paired_parameters(network, counterpart)]
            gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in weights]
            compare("gradients", optimizer.gradient, flattened(gradients))
            compare("updates", optimizer.weights - start, flattened(weights) - start)
    return gaps
