"""Several passes through a network as one, which is exact unless a layer mixes the samples."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm


def mixes_samples(network: nn.Module) -> bool:
    return any(isinstance(layer, BATCH_NORMS) for layer in network.modules())


def each_through(network: nn.Module, batches: Sequence[Tensor]) -> Sequence[Tensor]:
    """The network's output for each of these batches of equal length."""
    if mixes_samples(network):
        return [network(batch) for batch in batches]
    return network(torch.cat(tuple(batches))).chunk(len(batches))
