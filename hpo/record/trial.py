"""A trial as the ledger knows it."""

import collections
import functools
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from trainables.messages import Epoch
from trainables.objectives import Objective, loss_of

State = Literal["running", "paused", "completed", "pruned", "diverged", "failed"]
BASELINE = "baseline"
"""Labels trial 0 of a search, which has the method's published configuration."""
ENQUEUED = "enqueued"
STOPPED = "ended by hpo stop"
"""The reason of a pruned trial that the user ended."""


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
    request: str = ""
    """Names the `hpo enqueue` that asked for it."""
    retrain_to: int = 0
    """Where a trial was started again after damage: the epoch that it had reached."""

    @classmethod
    def from_start(cls, start: dict[str, Any], number: int, objective: Objective) -> Trial:
        """`start` is what the trial's first line in the ledger holds."""
        fields: dict[str, Any] = {**start, "number": number, "objective": objective}
        return cls(**fields)

    @property
    def finished(self) -> bool:
        return self.state not in ("running", "paused")

    @functools.cached_property
    def best_epoch(self) -> Epoch | None:
        """Its weights were stored before it was recorded."""
        scored = (epoch for epoch in self.epochs if epoch.scores and not epoch.superseded)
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
        return self._loss_of(self.best_epoch) if self.best_epoch else math.inf

    @functools.cached_property
    def best_scores(self) -> dict[str, float]:
        """At the best epoch, whose weights are the ones exported."""
        if not (best := self.best_epoch):
            return {}
        later = (epoch.scores_of_best for epoch in self.epochs[best.number - 1 :])
        return next(filter(None, later), {}) | best.scores

    def score(self, name: str) -> float | None:
        return self.best_scores.get(name)

    def _loss_of(self, epoch: Epoch) -> float:
        return loss_of(self.objective, epoch.scores)


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that can win, best first."""
    completed = (trial for trial in trials if trial.state == "completed")
    return sorted(completed, key=lambda trial: (trial.loss, trial.number))


def ranked_variants(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Each variant's completed seeds, by their mean. One with fewer seeds than another is last."""
    by_label = collections.defaultdict(list)
    for trial in ranked(trials):
        by_label[trial.label].append(trial)
    return sorted(
        by_label.values(), key=lambda seeds: (-len(seeds), statistics.fmean(t.loss for t in seeds))
    )
