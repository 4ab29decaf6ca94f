"""The recognisers' half of mutual optimisation: triplet loss on real and generated faces."""

import numpy as np
import torch
from torch import Tensor

from model.pixels import to_signed
from model.recognition.recogniser import Recogniser

MARGIN, HARDEST_NEGATIVES = 0.1, 4
MOMENTUM, WEIGHT_DECAY = 0.9, 2e-4
PAIRS_PER_BATCH = 16


def triplet_loss(embeddings: Tensor, people: Tensor) -> Tensor:
    """Over unit vectors: the real faces of `people`, then their generated ones.

    Each is an anchor, with its partner as the positive and other people as the negatives.
    """
    people = people.repeat(2)
    distances = 2 - 2 * embeddings @ embeddings.T  # Squared.
    positive = distances.diagonal(len(people) // 2).repeat(2)
    others = distances.masked_fill(people[:, None] == people, torch.inf)
    negatives = others.topk(min(HARDEST_NEGATIVES, len(others)), largest=False).values
    return (positive[:, None] - negatives + MARGIN).relu().mean()


def fine_tune(
    recogniser: Recogniser,
    real: Tensor,
    generated: Tensor,
    people: Tensor,
    random: np.random.Generator,
    steps: int,
    rate: float,
    flip: bool,
) -> float:
    """Changes the weights in place, and returns the mean loss. The images are 8-bit partners."""
    parameters = list(recogniser.requires_grad_(True).parameters())
    optimizer = torch.optim.SGD(parameters, rate, MOMENTUM, weight_decay=WEIGHT_DECAY)
    total = torch.zeros((), device=real.device)
    for _ in range(steps):
        chosen = torch.from_numpy(random.permutation(len(real))[:PAIRS_PER_BATCH])
        pixels = torch.cat([real[chosen], generated[chosen]])
        mirrored = random.random() < 0.5 and flip
        embeddings = recogniser(to_signed(pixels.flip(2) if mirrored else pixels))
        loss = triplet_loss(embeddings, people[chosen])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        total += loss.detach()
    recogniser.requires_grad_(False)
    return float(total) / steps
