"""Says what the study is doing, and how long it has left."""

import collections
import contextlib
import datetime
import logging
import sys
from collections.abc import Iterator
from typing import get_args

from rich.console import Console
from rich.status import Status

from hpo.record.trial import Trial
from hpo.search.director import Director
from trainables.objectives import Objective

logger = logging.getLogger(__name__)

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class Progress:
    def __init__(self, director: Director) -> None:
        self.director = director
        self.line = Status("Starting workers", console=console)
        self.most_at_once = 1

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        with self.line if sys.stderr.isatty() else contextlib.nullcontext():
            yield

    def notice(self, trial: Trial) -> None:
        self.most_at_once = max(self.most_at_once, len(self.director.active))
        if not logger.isEnabledFor(logging.INFO):
            return
        name = f"trial {trial.number}" + (f" ({trial.label})" if trial.label else "")
        if self.director.plan.space is None:  # A finalist's label holds another trial's number.
            name = f"{trial.label} (seed {trial.config['seed']})"
        if trial.finished:
            logger.info("%s %s%s", name, trial.state, f": {trial.reason}" if trial.reason else "")
        elif trial.state == "running" and self._was_just_scored(trial):
            found = trial.epochs[-1].scores
            headlines = (key for key in get_args(Objective) if key in found)
            scores = "  ".join(f"{key} {found[key]:.4g}" for key in headlines)
            epoch = f"epoch {len(trial.epochs)}/{self.director.plan.asha.epochs}"
            logger.info("%s %s  %s  (about %s left)", name, epoch, scores, self._time_left())
        states = collections.Counter(other.state for other in self.director.ledger.trials)
        summary = ", ".join(f"{count} {state}" for state, count in states.items())
        self.line.update(
            summary
            + (f"; about {self._time_left()} left" if self.director.spending.epoch_count else "")
        )

    def _was_just_scored(self, trial: Trial) -> bool:
        return trial.number in self.director.active and bool(
            trial.epochs and trial.epochs[-1].scores
        )

    def _time_left(self) -> str:
        director = self.director
        epochs, longest = director.plan.epochs_left(director.ledger.trials)
        seconds = max(epochs / self.most_at_once, longest) * director.spending.seconds_an_epoch()
        if minutes := director.plan.budget.minutes:
            seconds = min(seconds, max(0, 60 * minutes - director.spending.elapsed_seconds()))
        return duration(seconds)
