"""The time and the GPU hours that a study has used, over all its drivers."""

import logging
import math
import time
from collections.abc import Iterable, Sequence

from hpo.record.trial import Trial
from hpo.settings.scheduler import Budget
from trainables.messages import Epoch

logger = logging.getLogger(__name__)


class Spending:
    def __init__(self, budget: Budget, trials: Iterable[Trial]) -> None:
        self.budget, self.gpus_a_trial = budget, 0.0
        self.epoch_count, self.worker_seconds, self.gpu_seconds = 0, 0.0, 0.0
        epochs = [epoch for trial in trials for epoch in trial.epochs]
        self.clock_start = time.monotonic() - max((e.study_seconds for e in epochs), default=0)
        for epoch in epochs:
            self.add(epoch)

    def charge_for(self, gpus_a_trial: float) -> None:
        self.gpus_a_trial = gpus_a_trial
        if self.budget.gpu_hours and not (gpus_a_trial or self.budget.minutes):
            logger.warning("Trials use no GPU hours here; budget.minutes limits a study on CPUs")

    def add(self, epoch: Epoch) -> None:
        self.epoch_count += 1
        self.worker_seconds += epoch.seconds.get("total", 0)
        self.gpu_seconds += epoch.seconds.get("total", 0) * epoch.gpus

    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.clock_start

    def seconds_an_epoch(self) -> float:
        return self.worker_seconds / max(1, self.epoch_count)

    def is_over(self, after_epochs: float = 0, trials_at_once: int = 1) -> bool:
        """Whether either budget is used up, or would be after more epochs of each trial."""
        minutes = (self.elapsed_seconds() + after_epochs * self.seconds_an_epoch()) / 60
        return minutes >= (self.budget.minutes or math.inf) or not self._has_gpu_hours_for(
            after_epochs * trials_at_once
        )

    def allows(self, trials: Sequence[Trial], epochs: int, trial: Trial | None = None) -> bool:
        """Whether `trial`, or one more, may train. A few that finish beat many half done.

        Trials that no rung stops have their GPU hours set aside, in order of their numbers.
        """
        if self.is_over() or not self.budget.gpu_hours:
            return not self.is_over()
        queue = [other for other in trials if other.label and not other.finished]
        if not queue or (trial and trial.number == queue[0].number):
            return True
        last = trial.number if trial and trial.label else queue[0].number
        ahead = [other for other in queue if other.number <= last]
        return self._has_gpu_hours_for(1 + sum(epochs - len(other.epochs) for other in ahead))

    def epochs_left(self, seconds_an_epoch: float, trials_at_once: int) -> float:
        """How many more epochs the budget pays for, over all trials."""
        wall_seconds = 60 * (self.budget.minutes or math.inf) - self.elapsed_seconds()
        seconds = [wall_seconds * trials_at_once]
        if self.budget.gpu_hours and self.gpus_a_trial:
            seconds.append((3600 * self.budget.gpu_hours - self.gpu_seconds) / self.gpus_a_trial)
        return max(0, min(seconds)) / seconds_an_epoch

    def _has_gpu_hours_for(self, epochs: float) -> bool:
        seconds = self.gpu_seconds + epochs * self.seconds_an_epoch() * self.gpus_a_trial
        return seconds / 3600 < (self.budget.gpu_hours or math.inf)
