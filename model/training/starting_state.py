"""Lets the start-up check take steps, always from the same state, and leave no trace."""

from collections.abc import Callable

from torch import Tensor

from model.training.randomness import device_random_state, seeded
from model.training.step import Step

# At its first scale fp16 overflows, and a step that is skipped shows nothing.
SAFE_LOSS_SCALE = 32


class StartingState:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.tensors = self.copy_of_present()

    def present(self) -> dict[str, Tensor]:
        step = self.step
        return step.state() | {"losses": step.loss_sums, "position": step.position}

    def copy_of_present(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.present().items()}

    def restore(self) -> None:
        for name, tensor in self.present().items():
            tensor.copy_(self.tensors[name])

    def run(self, take_step: Callable[[], None], count: int) -> bool:
        """Takes up to `count` steps from the start, with the same random numbers each time.

        Returns whether they moved the device's random generator.
        """
        step = self.step
        self.restore()
        if step.loss_scale:
            step.loss_scale.scale.clamp_(max=SAFE_LOSS_SCALE)
        with seeded(0, step.device):
            before = device_random_state(step.device)
            for _ in range(min(count, len(step.plan["images"]))):
                take_step()
            return device_random_state(step.device) != before
