"""Holds a fast path to the plain one.

In bf16, rounding alone moves a deep generator's gradient by tens of percent, which would hide a
wrong kernel. So the kernels are first checked one call at a time, and then the whole step.
"""

import dataclasses
from typing import NamedTuple

import torch
from torch import Tensor, nn

from model.layers.norm import PLAIN_KERNELS, NormKernels
from model.training.fast_path import PLAIN, FastPath
from model.training.flat_adam import unflattened
from model.training.starting_state import StartingState

# A step may differ by this many times what rounding the weights anew does, plus a share.
NOISE_ALLOWANCE, SHARE_ALLOWANCE = 2.0, 0.05
# A kernel may differ by its type's rounding, plus what a few ReLUs at their kink add.
KINK_ALLOWANCE = 5e-3


class Disagreement(RuntimeError):
    """A faster way to take a step gave other numbers."""


class NormCall(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype
    margin: int
    slope: float | None = None
    """None for `reflect`."""
    adds: bool = False


def check_kernel(kernels: NormKernels, call: NormCall, device: torch.device) -> float:
    """The largest relative error of the result and the gradients. Raises if it is too large."""
    random = torch.Generator(device).manual_seed(0)

    def noise(*shape: int) -> Tensor:
        values = torch.randn(shape, generator=random, device=device, dtype=torch.float32) + 0.5
        return values.to(call.dtype, memory_format=torch.channels_last)

    samples, channels, height, width = call.shape
    given = [noise(*call.shape) for _ in range(1 + call.adds)]
    pull = noise(samples, channels, height + 2 * call.margin, width + 2 * call.margin)

    def results(tried: NormKernels, dtype: torch.dtype) -> tuple[Tensor, ...]:
        leaves = [tensor.to(dtype, copy=True).requires_grad_() for tensor in given]
        if call.slope is None:
            out = tried.reflect(leaves[0], call.margin)
        else:
            residual = leaves[1] if call.adds else None
            out = tried.normalise(leaves[0], call.slope, residual, call.margin)
        return out.detach(), *torch.autograd.grad(out, leaves, pull.to(dtype))

    pairs = zip(results(kernels, call.dtype), results(PLAIN_KERNELS, torch.float32), strict=True)
    gap = float(torch.stack([(ours - exact).norm() / exact.norm() for ours, exact in pairs]).max())
    if not gap <= torch.finfo(call.dtype).eps + KINK_ALLOWANCE:
        raise Disagreement(f"a kernel is off by {gap:.1%} on features of shape {call.shape}")
    return gap


class PlainStep:
    """What one plain step gives, and how far rounding moves that."""

    def __init__(self, start: StartingState) -> None:
        self.start = start
        self.results = self._results(PLAIN)
        self.noise = self._gaps(self._results(PLAIN, rounded_anew=True))
        self.is_finite = all(result.isfinite().all() for result in self.results.values())

    def check(self, path: FastPath) -> None:
        """Raises where `path` gives other results."""
        kernels, calls = path.kernels(), set()

        def normalise(x: Tensor, slope: float, residual: Tensor | None, margin: int) -> Tensor:
            calls.add(NormCall(tuple(x.shape), x.dtype, margin, slope, residual is not None))
            return kernels.normalise(x, slope, residual, margin)

        def reflect(x: Tensor, margin: int) -> Tensor:
            calls.add(NormCall(tuple(x.shape), x.dtype, margin))
            return kernels.reflect(x, margin)

        noting = dataclasses.replace(path, kernels=lambda: NormKernels(normalise, reflect))
        gaps = self._gaps(self._results(noting))
        if kernels is not PLAIN_KERNELS:
            for call in calls:
                check_kernel(kernels, call, self.start.step.device)
        for name, gap in gaps.items():
            size = float(self.results[name].norm())
            if not gap <= NOISE_ALLOWANCE * self.noise[name] + SHARE_ALLOWANCE * size:
                raise Disagreement(f"it differs from the plain step in {name}")

    def _gaps(self, others: dict[str, Tensor]) -> dict[str, float]:
        return {name: float((others[name] - own).norm()) for name, own in self.results.items()}

    def _results(self, path: FastPath, rounded_anew: bool = False) -> dict[str, Tensor]:
        step = self.start.step

        def take_step() -> None:
            for optimizer in step.optimizers if rounded_anew else ():
                own = torch.Generator(step.device).manual_seed(0)
                spread = torch.finfo(step.precision).eps / 2
                optimizer.weights *= torch.empty_like(optimizer.weights).normal_(
                    1, spread, generator=own
                )
            step()

        # Dropout's mask follows the features' layout in memory, in which the paths may differ.
        layers = *step.generators.modules(), *step.discriminators.modules()
        dropouts = [layer for layer in layers if isinstance(layer, nn.Dropout) and layer.training]
        step.fast_path = path
        try:
            nn.ModuleList(dropouts).eval()
            self.start.run(take_step, 1)
        finally:
            nn.ModuleList(dropouts).train()
        losses = zip(step.loss_names, step.loss_sums.clone(), strict=True)
        results = {f"the {name} loss": loss for name, loss in losses}
        for side, optimizer in zip(("generators", "discriminators"), step.optimizers, strict=True):
            parts = unflattened(optimizer.gradient, optimizer.parameters)
            results[f"the {side}' gradient"] = optimizer.gradient.clone()
            # Rounding turns a gradient far more than it changes its length.
            results[f"the {side}' gradient lengths"] = torch.stack([part.norm() for part in parts])
        return results
