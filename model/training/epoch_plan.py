"""An epoch's random choices, drawn beforehand from the seed and the epoch's number.

A step then needs no word from the host, so a checkpoint stores no random state and a CUDA graph
can replay the step.
"""

import math

import numpy as np

from model.method import Method

SKETCH, PHOTO = 0, 1


def steps_per_epoch(config: Method, counts: tuple[int, int]) -> int:
    return math.ceil(max(counts) / config.batch_size)


def draw_images(
    config: Method, counts: tuple[int, int], random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Which images are shown, and whether mirrored. The axes are step, domain and sample."""
    steps, batch = steps_per_epoch(config, counts), config.batch_size
    images = np.stack([np.resize(random.permutation(n), (steps, batch)) for n in counts], 1)
    mirrored = (random.random(images.shape) < 0.5) & config.flip
    if config.paired_losses:
        images[:, PHOTO], mirrored[:, PHOTO] = images[:, SKETCH], mirrored[:, SKETCH]
    return {"images": images, "mirrored": mirrored}
