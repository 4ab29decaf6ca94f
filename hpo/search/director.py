"""Hands out trials and records what becomes of them. Ray Tune, or a plain loop, runs them."""

import collections
import dataclasses
import time
from collections.abc import Callable

from hpo.record.ledger import Ledger
from hpo.record.trial import State, Trial
from hpo.search.plan import Plan
from infra.errors import InfraError, StorageUnavailable
from trainables.messages import Epoch, Setback

FAILURES_THAT_END_A_STUDY = 3
# Tries without a new epoch between them. Workers are lost by chance; errors mostly come again.
TRIES_AFTER_ERRORS, TRIES_AFTER_LOSSES = 2, 6


class StudyFailed(InfraError):
    """The study cannot go on, or has no result. The same command resumes it."""


def _promotion_of(trial: Trial) -> str:
    return f"promoted at epoch {len(trial.epochs)}"


class Director:
    def __init__(self, ledger: Ledger, plan: Plan) -> None:
        self.ledger, self.plan, self.gpus_a_trial = ledger, plan, 0.0
        self.listeners: list[Callable[[Trial], None]] = []
        self.active: set[int] = set()
        self.tries: collections.Counter[int] = collections.Counter()
        self.failures_in_a_row = 0
        epochs = [epoch for trial in ledger.trials for epoch in trial.epochs]
        self.clock_start = time.monotonic() - max((e.study_seconds for e in epochs), default=0)
        self.epoch_count = len(epochs)
        self.worker_seconds = sum(epoch.seconds.get("total", 0) for epoch in epochs)
        self.gpu_seconds = sum(epoch.seconds.get("total", 0) * epoch.gpus for epoch in epochs)
        ledger.mend()
        for trial in self._idle():  # A crash may have come between a report and its verdict.
            if trial.epochs and trial.reason != _promotion_of(trial):
                self._decide(trial)

    def has_work(self) -> bool:
        if self.budget_used() >= 1:
            return False
        promotable = self.plan.asha.next_promotion(self.ledger.trials, self._closing())
        return bool(self._idle() or promotable or not self._closing())

    def next_trial(self) -> Trial | None:
        if self.budget_used() >= 1:
            return None
        trials, closing = self.ledger.trials, self._closing()
        if idle := self._idle():
            trial = idle[0]
        elif promoted := self.plan.asha.next_promotion(trials, closing):
            trial = self._set_state(promoted, "running", _promotion_of(promoted))
        elif not closing:
            proposal = self.plan.propose(trials)
            distributions = self.plan.space.distributions if self.plan.space else {}
            config = proposal.config.as_dict()
            trial = self._announce(
                self.ledger.add(proposal.params, distributions, config, proposal.label)
            )
        else:
            return None
        self.active.add(trial.number)
        return trial

    def on_report(self, number: int, report: Epoch | Setback) -> bool:
        """Whether the worker goes on with this trial."""
        trial = self.ledger.trials[number]
        if isinstance(report, Epoch):
            trial = self._record(trial, report)
        elif report.kind == "storage":
            raise StorageUnavailable(report.reason)
        elif report.kind == "device":
            raise StudyFailed(report.reason)
        elif report.kind == "diverged":
            trial = self._set_state(trial, "diverged", report.reason)
        else:
            trial = self._set_state(trial, "failed", f"out of memory: {report.reason}")
        if trial.state == "running" and self.budget_used() < 1:
            return True
        self.active.discard(number)
        return False

    def on_failure(self, number: int, reason: str, worker_lost: bool) -> None:
        """The trial's worker raised an error or died. It is issued again, a few times."""
        self.active.discard(number)
        self.tries[number] += 1
        if self.tries[number] < (TRIES_AFTER_LOSSES if worker_lost else TRIES_AFTER_ERRORS):
            return
        if number == 0:  # Left unfinished, so that the study gets its baseline after a repair.
            raise StudyFailed(f"trial 0 fails again and again: {reason}")
        self._set_state(self.ledger.trials[number], "failed", reason)
        self.failures_in_a_row += 1
        if self.failures_in_a_row >= FAILURES_THAT_END_A_STUDY:
            raise StudyFailed(
                f"{self.failures_in_a_row} trials failed in a row, the last with: {reason}"
            )

    def close(self) -> None:
        for trial in self.ledger.trials:
            if trial.state == "paused":
                self._set_state(trial, "pruned", f"not promoted at epoch {len(trial.epochs)}")

    def budget_used(self, reserve_seconds: float = 0) -> float:
        """The larger share of the two budgets, after `reserve_seconds` more."""
        budget, shares = self.plan.budget, [0.0]
        if budget.minutes:
            shares.append(
                (time.monotonic() - self.clock_start + reserve_seconds) / 60 / budget.minutes
            )
        if budget.gpu_hours:
            reserve = reserve_seconds * self.gpus_a_trial * max(1, len(self.active))
            shares.append((self.gpu_seconds + reserve) / 3600 / budget.gpu_hours)
        return max(shares)

    def seconds_an_epoch(self) -> float:
        return self.worker_seconds / max(1, self.epoch_count)

    def _closing(self) -> bool:
        """No new trial starts once the budget left is what the leaders need to finish."""
        trials = self.ledger.trials
        reserve = 1.5 * self.plan.asha.epochs * self.seconds_an_epoch()
        return not self.plan.unstarted(trials) or (
            len(trials) > 1 and self.budget_used(reserve) >= 1
        )

    def _idle(self) -> list[Trial]:
        return [
            t for t in self.ledger.trials if t.state == "running" and t.number not in self.active
        ]

    def _record(self, trial: Trial, epoch: Epoch) -> Trial:
        assert epoch.number == len(trial.epochs) + 1
        elapsed = time.monotonic() - self.clock_start
        epoch = dataclasses.replace(
            epoch, time=time.time(), study_seconds=elapsed, gpus=self.gpus_a_trial
        )
        self.epoch_count += 1
        self.worker_seconds += epoch.seconds.get("total", 0)
        self.gpu_seconds += epoch.seconds.get("total", 0) * epoch.gpus
        self.tries.pop(trial.number, None)
        if trial.number:
            self.failures_in_a_row = 0
        return self._decide(self._announce(self.ledger.record(trial.number, epoch)))

    def _decide(self, trial: Trial) -> Trial:
        asha, trained = self.plan.asha, len(trial.epochs)
        state = asha.state_after_epoch(trial, self.ledger.trials)
        if state == "running":
            return trial
        reason = ""
        if state != "paused" and trained < asha.epochs:
            outranked = asha.settings.kind == "asha"
            reason = f"{'outranked' if outranked else 'stopped improving'} at epoch {trained}"
        trial = self._set_state(trial, state, reason)
        for hopeless in asha.hopeless(self.ledger.trials, trained):
            self._set_state(hopeless, "pruned", f"outranked at epoch {trained}")
        return trial

    def _set_state(self, trial: Trial, state: State, reason: str) -> Trial:
        return self._announce(self.ledger.set_state(trial.number, state, reason))

    def _announce(self, trial: Trial) -> Trial:
        for listener in self.listeners:
            listener(trial)
        return trial
