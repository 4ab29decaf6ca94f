"""What the parts of `benchmarks.gpu` run on: a card, or the CPU in a tiny rehearsal."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.step import SIZES, noise
from model.he_cyclegan.method import HECycleGAN
from model.layers.norm import EPSILON, PLAIN_KERNELS, NormKernels
from model.method import Method
from model.training.cuda_graph import Record, capture
from model.training.fast_path import FUSED, STREAMS, WORKING_WEIGHTS, FastPath
from model.training.precision import training_precision
from model.training.start_up_check import StartUpCheck
from model.training.trainer import Trainer


def _reflect(features: Tensor, margin: int) -> Tensor:
    return PLAIN_KERNELS.reflect(features, margin).contiguous(memory_format=torch.channels_last)


def _normalise(features: Tensor, slope: float, residual: Tensor | None, margin: int) -> Tensor:
    """Without `F.instance_norm`, whose reshaping would cost a compiler the channels-last layout."""
    wide = features.float()
    variance, mean = torch.var_mean(wide, (2, 3), correction=0, keepdim=True)
    out = F.leaky_relu((wide - mean) * torch.rsqrt(variance + EPSILON), slope)
    return _reflect(out if residual is None else out + residual, margin).to(features.dtype)


@functools.cache
def _compiled_kernels(backend: str) -> NormKernels:
    torch.compiler.config.recompile_limit = 256  # Once for each shape.
    options: dict[str, Any] = {"backend": backend, "dynamic": False, "fullgraph": True}
    return NormKernels(torch.compile(_normalise, **options), torch.compile(_reflect, **options))


@dataclass(frozen=True)
class Setup:
    device: torch.device
    paper: HECycleGAN
    small: HECycleGAN
    precisions: tuple[torch.dtype, ...]
    steps: int
    """Of an epoch that is timed."""
    epochs: int
    """Of a run that is timed or compared."""
    packings: tuple[int, ...]
    record: Record
    fused: FastPath
    compile_backend: str

    @property
    def streams(self) -> FastPath:
        return dataclasses.replace(STREAMS, kernels=self.fused.kernels)

    @property
    def compiled(self) -> FastPath:
        kernels = functools.partial(_compiled_kernels, self.compile_backend)
        return FastPath("working weights and the norm by torch.compile", kernels=kernels)

    def trainer(self, config: Method, steps: int | None = None, **options: Any) -> Trainer:
        """On noise, with a start-up check that remembers nothing."""
        sketches, photos = noise(config, (steps or self.steps) * config.batch_size)
        trainer = Trainer(config, sketches, photos, self.device, **options)
        trainer.check = StartUpCheck((WORKING_WEIGHTS, self.fused, self.streams), self.record)
        return trainer

    def train_on(self, path: FastPath, trainer: Trainer) -> None:
        """Takes the first epoch. The path must pass the check, and is then used as a graph."""
        check = StartUpCheck([path], self.record, lambda step, _: step.fast_path is not path)
        trainer.check = check
        trainer.train_epoch()
        assert trainer.step.fast_path is path, f"{path.name} was refused"
        assert trainer.replay is not trainer.step, f"the graph of {path.name} was refused"


def new_setup(rehearsing: bool) -> Setup:
    if rehearsing:
        tiny = HECycleGAN(image_size=32, width=4, residual_blocks=1, mswed_depth=1, pool_size=1)
        # The interpreter takes seconds a step, so only two parts run the real kernels.
        fused = dataclasses.replace(FUSED, kernels=lambda: NormKernels(_normalise, _reflect))
        return Setup(
            torch.device("cpu"),
            paper=tiny,
            small=tiny,
            precisions=(torch.bfloat16,),
            steps=1,
            epochs=1,
            packings=(1,),
            record=lambda step: step.__call__,
            fused=fused,
            compile_backend="eager",
        )
    card = torch.device("cuda")
    return Setup(
        card,
        paper=SIZES["paper"],
        small=SIZES["quick"],
        precisions=tuple(dict.fromkeys((training_precision(card), torch.float16))),
        steps=68,
        epochs=4,
        packings=(1, 2, 4),
        record=capture,
        fused=FUSED,
        compile_backend="inductor",
    )
