"""Every random choice of an epoch, drawn beforehand from the seed and the epoch's number.

A step then needs no random state and no word from the host, so a checkpoint stores no generator
state and a CUDA graph can replay the step.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from model.augment import DRAWS_PER_IMAGE
from model.config import ModelConfig

SKETCH, PHOTO = 0, 1


class EpochPlan(NamedTuple):
    """Each tensor starts with the axes step, domain and sample."""

    images: Tensor
    mirrored: Tensor
    pool_slots: Tensor
    pool_swaps: Tensor
    augmentation: Tensor  # Then: the fake for the generator, the real, the pooled fake.

    def at(self, step: Tensor) -> "EpochPlan":
        return EpochPlan(*(column.index_select(0, step)[0] for column in self))


def steps_per_epoch(config: ModelConfig, counts: tuple[int, int]) -> int:
    return math.ceil(max(counts) / config.batch_size)


def plan_epoch(config: ModelConfig, counts: tuple[int, int], epoch: int) -> EpochPlan:
    random = np.random.default_rng([config.seed, epoch])
    steps, batch = steps_per_epoch(config, counts), config.batch_size
    shape = (steps, 2, batch)
    images = np.stack([np.resize(random.permutation(n), (steps, batch)) for n in counts], 1)
    mirrored = (random.random(shape) < 0.5) & config.flip
    if config.paired_losses:
        images[:, PHOTO], mirrored[:, PHOTO] = images[:, SKETCH], mirrored[:, SKETCH]

    # The pool fills in order. After that half the fakes trade places with a stored one, and the
    # others are written to a spare slot past the end.
    fakes_so_far = ((epoch - 1) * steps * batch + np.arange(steps * batch)).reshape(steps, 1, batch)
    filling = fakes_so_far < config.pool_size
    swaps = (random.random(shape) < 0.5) & ~filling & (config.pool_size > 0)
    traded = random.integers(max(config.pool_size, 1), size=shape)
    slots = np.where(filling, fakes_so_far, np.where(swaps, traded, config.pool_size))

    augmentation = random.random((*shape, 3, DRAWS_PER_IMAGE), dtype=np.float32)
    return EpochPlan(*map(torch.from_numpy, (images, mirrored, slots, swaps, augmentation)))
