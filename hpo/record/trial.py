"""A trial as the ledger knows it."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from trainables.messages import Epoch
from trainables.objectives import Objective, loss_of

State = Literal["running", "paused", "completed", "pruned", "diverged", "failed"]
BASELINE = "baseline"
"""Labels trial 0 of a search, which has the method's published configuration."""


@dataclass(frozen=True)
class Trial:
    number: int
    params: dict[str, Any]
    """The searched fields."""
    config: dict[str, Any]
    """The method's name and every field."""
    objective: Objective = "fid"
    label: str = ""
    """Names a trial that was queued and not sampled."""
    started: float = 0.0
    state: State = "running"
    reason: str = ""
    ended: float | None = None
    epochs: tuple[Epoch, ...] = ()

    @property
    def finished(self) -> bool:
        return self.state not in ("running", "paused")

    @property
    def taps(self) -> str:
        return "".join(str(tap) for tap in (1, 2, 3) if self.config[f"hffe_tap{tap}"]) or "none"

    @functools.cached_property
    def best_epoch(self) -> Epoch | None:
        scored = (epoch for epoch in self.epochs if epoch.scores)
        return min(scored, key=self._loss_of, default=None)

    @functools.cached_property
    def losses_so_far(self) -> list[float]:
        """After each epoch, the best score yet, signed so that lower is better."""
        losses = [math.inf]
        for epoch in self.epochs:
            losses.append(min(losses[-1], self._loss_of(epoch)) if epoch.scores else losses[-1])
        return losses[1:]

    @functools.cached_property
    def loss(self) -> float:
        return self.losses_so_far[-1] if self.epochs else math.inf

    def score(self, name: str) -> float | None:
        """At the best epoch, whose weights are the ones exported."""
        return self.best_epoch.scores.get(name) if self.best_epoch else None

    def _loss_of(self, epoch: Epoch) -> float:
        return loss_of(self.objective, epoch.scores)


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that can win, best first."""
    completed = (trial for trial in trials if trial.state == "completed")
    return sorted(completed, key=lambda trial: (trial.loss, trial.number))
