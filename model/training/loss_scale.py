"""fp16's dynamic loss scale, by `torch.GradScaler`'s rule.

GradScaler keeps its tensors private, where a checkpoint must load into those that a CUDA graph
reads, and it is left unusable by a step that fails halfway.
"""

import torch
from torch import Tensor

FIRST_SCALE, STEPS_TO_DOUBLE = 2.0**16, 2000


class LossScale:
    def __init__(self, device: torch.device) -> None:
        self.scale = torch.full((), FIRST_SCALE, dtype=torch.float32, device=device)
        self.growth = torch.zeros((), dtype=torch.int32, device=device)

    def update(self, overflowed: Tensor) -> None:
        """Halves after an overflow, and doubles after many steps without one."""
        clean_steps = torch.where(overflowed, 0, self.growth + 1)
        doubles = clean_steps == STEPS_TO_DOUBLE
        self.scale *= 1 + doubles - overflowed / 2
        self.growth.copy_(clean_steps * ~doubles)

    def state(self) -> dict[str, Tensor]:
        return {"scaler.scale": self.scale, "scaler.growth": self.growth}
