"""Adam over a network whose parameters are views of one buffer, so that an update is one kernel."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def flattened(tensors: Iterable[Tensor], out: Tensor | None = None) -> Tensor:
    parts = [
        (tensor.movedim(1, -1) if tensor.ndim == 4 else tensor).reshape(-1) for tensor in tensors
    ]
    return torch.cat(parts, out=out)


def flatten_parameters(network: nn.Module) -> Tensor:
    """Moves the parameters into one buffer, convolution weights channels-last, and returns it."""
    parameters = list(network.parameters())
    flat = flattened(parameter.detach() for parameter in parameters)
    for parameter, part in zip(
        parameters, flat.split([p.numel() for p in parameters]), strict=True
    ):
        if parameter.ndim == 4:
            parameter.data = part.view(parameter.movedim(1, -1).shape).movedim(-1, 1)
        else:
            parameter.data = part.view(parameter.shape)
    return flat


class FlatAdam:
    def __init__(self, network: nn.Module, scaler: torch.GradScaler) -> None:
        self.parameters, self.scaler = list(network.parameters()), scaler
        self.weights = flatten_parameters(network)
        self.gradient = self.weights.grad = torch.zeros_like(self.weights)
        self.rate = self.weights.new_zeros(())
        self.adam = torch.optim.Adam(
            [self.weights], self.rate, (0.5, 0.999), fused=True, capturable=self.weights.is_cuda
        )
        # Allocated now, so that a checkpoint loads in place.
        self.moments = self.adam.state[self.weights] = {
            "step": self.weights.new_zeros((), dtype=torch.float32),
            "exp_avg": torch.zeros_like(self.weights),
            "exp_avg_sq": torch.zeros_like(self.weights),
        }

    def descend(self, loss: Tensor) -> None:
        """Only this network's gradients are computed. An unused parameter's is zero."""
        scaled = self.scaler.scale(loss)
        gradients = torch.autograd.grad(scaled, self.parameters, materialize_grads=True)
        flattened(gradients, out=self.gradient)
        self.scaler.step(self.adam)

    def state(self) -> dict[str, Tensor]:
        return {"weights": self.weights, **self.moments}
