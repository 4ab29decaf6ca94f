"""A trainable whose epochs take no time."""

import math

from trainables.messages import Assignment, Epoch
from trainables.trainable import StudyTrainable


class InstantRun:
    def __init__(self, assignment: Assignment) -> None:
        self.config, self.epoch = assignment.config, assignment.recorded_epochs

    def next_report(self) -> Epoch:
        self.epoch += 1
        score = (
            abs(math.log(self.config.generator_lr / 1e-3))
            + 1e4 * self.config.discriminator_lr / self.epoch
        )
        return Epoch(self.epoch, {"cycle": score}, {"fid": score}, {"total": 0})

    def close(self) -> None:
        """It holds nothing."""


class InstantTrainable(StudyTrainable):
    def new_run(self, assignment: Assignment) -> InstantRun:
        return InstantRun(assignment)
