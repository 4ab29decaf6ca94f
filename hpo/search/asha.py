"""Asynchronous successive halving, computed from the trials alone.

Queued trials, such as trial 0, have a label. No rung stops them, and they take no place on one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hpo.record.trial import STOPPED, State, Trial
from hpo.settings.scheduler import Scheduler

MOST_PAUSED_A_RUNG = 16  # Each keeps a checkpoint.
LEAST_SCORES_OF_PATIENCE = 4  # Fewer would end trials on noise.


@dataclass(frozen=True)
class Asha:
    settings: Scheduler
    epochs: int
    score_every: int = 1

    @property
    def rungs(self) -> list[int]:
        return self.settings.rungs(self.epochs)

    def state_after_epoch(self, trial: Trial, trials: Sequence[Trial]) -> State:
        trained, promotes = len(trial.epochs), self.settings.kind == "promotion"
        if trained >= self.epochs:
            return "completed"
        if trial.label or trained < max(1, trial.retrain_to) or not trial.epochs[-1].scores:
            return "running"
        if self._has_stalled(trial):
            return "completed"  # Its best is its final score.
        if trained not in self.rungs or trial.number in self._passing(
            trials, trained, not promotes
        ):
            return "running"
        return "paused" if promotes else "pruned"

    def promotable(self, trials: Sequence[Trial], closing: bool) -> list[Trial]:
        """While `closing` no new trial will come: rungs fill from below, and shares round up."""
        return [
            trials[number]
            for rung in (self.rungs if closing else reversed(self.rungs))
            for number in self._passing(
                trials, rung, closing and not self._guess_leads(trials, rung)
            )
            if trials[number].state == "paused" and len(trials[number].epochs) == rung
        ]

    def patience_epochs(self, trial: Trial) -> float:
        """A trial ends after this many without a new best."""
        if trial.label or self.settings.kind != "promotion":
            return math.inf
        return max(
            self.settings.patience * self.epochs, LEAST_SCORES_OF_PATIENCE * self.score_every
        )

    def hopeless(self, trials: Sequence[Trial], rung: int) -> list[Trial]:
        paused = [
            t for t in trials if t.state == "paused" and len(t.epochs) == rung and not t.label
        ]
        return sorted(paused, key=lambda trial: (trial.loss, trial.number))[MOST_PAUSED_A_RUNG:]

    def expected_epochs(self, trained: int = 0) -> float:
        """How many more epochs a running trial takes, on average."""
        expected, chance = 0.0, 1.0
        for stop in [*self.rungs, self.epochs]:
            if stop > trained:
                expected += chance * (stop - trained)
                trained, chance = stop, chance / self.settings.reduction
        return expected

    def _passing(self, trials: Sequence[Trial], rung: int, round_up: bool) -> list[int]:
        """Best first. A trial that broke or was stopped later gives its place up."""
        standings = sorted(
            (math.inf if _is_out(t) else t.losses_so_far[rung - 1], t.number)
            for t in trials
            if len(t.epochs) >= rung and not t.label
        )
        share = len(standings) / self.settings.reduction
        return [number for _, number in standings[: math.ceil(share) if round_up else int(share)]]

    def _guess_leads(self, trials: Sequence[Trial], rung: int) -> bool:
        """At the last rung, so that a trial behind it need not be the one that finishes.

        A first rung says too little for that.
        """
        if rung == self.rungs[0] or rung != self.rungs[-1]:
            return False
        arrived = [t for t in trials[1:] if len(t.epochs) >= rung and not _is_out(t)]
        return bool(arrived and min(arrived, key=lambda t: t.losses_so_far[rung - 1]).label)

    def _has_stalled(self, trial: Trial) -> bool:
        losses = trial.losses_so_far
        return len(losses) - 1 - losses.index(losses[-1]) >= self.patience_epochs(trial)


def _is_out(trial: Trial) -> bool:
    return trial.state in ("diverged", "failed") or trial.reason == STOPPED
