"""Adam over a network whose parameters are views of one buffer, so that an update is one kernel."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from model.training.concurrency import side_by_side
from model.training.loss_scale import LossScale


def flattened(tensors: Iterable[Tensor], out: Tensor | None = None) -> Tensor:
    parts = [
        (tensor.movedim(1, -1) if tensor.ndim == 4 else tensor).reshape(-1) for tensor in tensors
    ]
    return torch.cat(parts, out=out)


def unflattened(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Views of `flat`, with convolution weights channels-last."""
    return [
        part.view(model.movedim(1, -1).shape).movedim(-1, 1)
        if model.ndim == 4
        else part.view(model.shape)
        for part, model in zip(flat.split([t.numel() for t in like]), like, strict=True)
    ]


def trained_parameters(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in network.named_parameters() if p.requires_grad}


def flatten_parameters(network: nn.Module) -> Tensor:
    """Moves the trained parameters into one buffer, and returns it."""
    parameters = list(trained_parameters(network).values())
    flat = flattened(parameter.detach() for parameter in parameters)
    for parameter, view in zip(parameters, unflattened(flat, parameters), strict=True):
        parameter.data = view
    return flat


class FlatAdam:
    def __init__(self, network: nn.Module, loss_scale: LossScale | None) -> None:
        self.parameters: list[Tensor] = list(trained_parameters(network).values())
        self.weights, self.loss_scale = flatten_parameters(network), loss_scale
        self.gradient = torch.zeros_like(self.weights)
        self.rate = self.weights.new_zeros(())
        self.overflowed = self.weights.new_zeros((), dtype=torch.bool)
        self.moments = {
            "exp_avg": torch.zeros_like(self.weights),
            "exp_avg_sq": torch.zeros_like(self.weights),
            "step": self.weights.new_zeros((), dtype=torch.float32),
        }

    def differentiate(self, losses: Sequence[Tensor], weights: Sequence[Tensor]) -> None:
        """Sets the gradient of the sum of `losses`, each of which has its own backward pass.

        `weights` are the parameters or their working copies. Unused ones' gradients are 0.
        """

        def gradient_of(loss: Tensor) -> Tensor:
            scaled = loss * self.loss_scale.scale if self.loss_scale else loss
            gradients = torch.autograd.grad(scaled, weights, materialize_grads=True)
            return flattened(gradients, out=self.gradient if loss is losses[0] else None)

        for gradient in side_by_side(gradient_of, losses)[1:]:
            self.gradient += gradient

    def update(self) -> None:
        scale, skip = self.loss_scale.scale if self.loss_scale else None, None
        if scale is not None:
            skip = torch.logical_not(self.gradient.sum().isfinite(), out=self.overflowed).float()
        first, second, steps = ([moment] for moment in self.moments.values())
        adam(
            *([self.weights], [self.gradient], first, second, [], steps),
            fused=True,
            grad_scale=scale,
            found_inf=skip,
            lr=self.rate,
            amsgrad=False,
            maximize=False,
            beta1=0.5,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
        )

    def state(self) -> dict[str, Tensor]:
        return {"weights": self.weights, **self.moments}
