"""Half-precision copies of a network's weights, made once a step in place of autocast's casts.

Autocast casts each weight at each use, and its gradient back. Here neighbours in the optimiser's
buffer are cast together, so that a whole network takes a few kernels.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from model.training.flat_adam import trained_parameters, unflattened

# Autocast would lower these layers' weights too. Others, such as a norm's gains, stay as they are.
LOWERED = nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.Linear
# Tensor cores need each weight to start at a multiple of 16 bytes.
ALIGNMENT = 8


class Weights(NamedTuple):
    """What one step computes with."""

    leaves: list[Tensor]
    """Their gradients, end to end, are that of the optimiser's buffer."""
    replacing: dict[str, Tensor]
    """What stands in for each parameter."""


class WorkingWeights:
    def __init__(self, network: nn.Module, flat: Tensor) -> None:
        self.groups: list[dict[str, Tensor]] = []
        self.lowered: list[bool] = []
        sizes: list[int] = []
        for name, parameter in trained_parameters(network).items():
            layer, _, role = name.rpartition(".")
            lowered = isinstance(network.get_submodule(layer), LOWERED)
            lowered &= role in ("weight", "bias")
            if not sizes or lowered != self.lowered[-1] or sizes[-1] % ALIGNMENT:
                self.groups.append({})
                self.lowered.append(lowered)
                sizes.append(0)
            self.groups[-1][name] = parameter
            sizes[-1] += parameter.numel()
        self.parts = flat.split(sizes)

    def refreshed(self, precision: torch.dtype) -> Weights:
        weights = Weights([], {})
        for group, lowered, part in zip(self.groups, self.lowered, self.parts, strict=True):
            leaf = (part.to(precision) if lowered else part).detach().requires_grad_()
            weights.leaves.append(leaf)
            weights.replacing.update(zip(group, unflattened(leaf, [*group.values()]), strict=True))
        return weights


def call_with[Result](
    network: nn.Module, weights: Weights, function: Callable[[], Result]
) -> Result:
    """Calls `function`, during which `network` has these weights."""
    if not weights.replacing:
        return function()
    replacing = {f"network.{name}": weight for name, weight in weights.replacing.items()}
    return torch.func.functional_call(_Holder(network), replacing, function)


class _Holder(nn.Module):
    """`functional_call` swaps weights only around a module's own `forward`."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward[Result](self, function: Callable[[], Result]) -> Result:
        return function()
