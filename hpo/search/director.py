"""Hands out trials and records what becomes of them. Ray Tune, or a plain loop, runs them."""

import dataclasses
import logging
import time
from collections.abc import Callable

from hpo.record.ledger import Ledger
from hpo.record.trial import STOPPED, State, Trial
from hpo.search.plan import Plan, Proposal
from hpo.search.retries import Retries, Verdict
from hpo.search.spending import Spending
from infra.errors import InfraError, StorageUnavailable
from trainables.messages import Epoch, Setback

logger = logging.getLogger(__name__)

FAILURES_THAT_END_A_STUDY = 3


class StudyFailed(InfraError):
    """The study cannot go on, or has no result. The same command resumes it."""


def _promotion_of(trial: Trial) -> str:
    return f"promoted at epoch {len(trial.epochs)}"


class Director:
    def __init__(self, ledger: Ledger, plan: Plan) -> None:
        self.ledger, self.plan = ledger, plan
        self.spending, self.retries = Spending(plan.budget, ledger.trials), Retries()
        self.listeners: list[Callable[[Trial], None]] = []
        self.tick: Callable[[], None] = lambda: None
        """The engine calls it between reports, which lets a user's requests in."""
        self.active: set[int] = set()
        self.enqueued: dict[str, Proposal] = {}
        """By the name of the request."""
        self.failures_in_a_row = 0
        ledger.mend()
        for trial in self._idle():  # A crash may have come between a report and its verdict.
            if trial.epochs and trial.reason != _promotion_of(trial):
                self._decide(trial)

    def has_work(self) -> bool:
        """Also while that work waits to be tried again."""
        return self.trials_wanted() > len(self.active)

    def trials_wanted(self) -> int:
        """How many could run at once now."""
        if self.spending.is_over():
            return len(self.active)
        trials, closing = self.ledger.trials, self._closing()
        promotable = self.plan.asha.promotable(trials, closing)
        idle = sum(map(self._is_affordable, self._idle()))
        new = max(0 if closing else self.plan.unstarted(trials), len(self.enqueued))
        return len(self.active) + idle + len(promotable) + new + self._baseline_waits()

    def next_trial(self) -> Trial | None:
        self.tick()
        due = (t for t in self._idle() if self.retries.is_due(t.number) and self._is_affordable(t))
        trial = next(due, None)
        has_room = self.spending.allows(self.ledger.trials, self.plan.asha.epochs)
        if trial is None and has_room and self.retries.admits_more():
            trial = self._start_one()
        if trial:
            self.active.add(trial.number)
        return trial

    def on_report(self, number: int, report: Epoch | Setback) -> bool:
        """Whether the worker goes on with this trial."""
        self.tick()
        trial = self.ledger.trials[number]
        if isinstance(report, Epoch) and not trial.finished:
            trial = self._record(trial, report)
            if trial.state == "running" and self._is_affordable(trial):
                return True
        self.active.discard(number)
        if isinstance(report, Setback) and not trial.finished:
            self._on_setback(trial, report)
        return False

    def on_failure(self, number: int, reason: str, worker_lost: bool) -> None:
        """The trial's worker raised an error or died. It is issued again, a few times."""
        self.active.discard(number)
        if (trial := self.ledger.trials[number]).finished:
            return
        if worker_lost:
            self._act_on(self.retries.on_lost_worker(number, self.active), trial, reason)
            return
        if self.retries.on_error(number) == "retry":
            return
        self._act_on("blame the trial", trial, reason)
        self.failures_in_a_row += 1
        if self.failures_in_a_row >= FAILURES_THAT_END_A_STUDY:
            raise StudyFailed(
                f"{self.failures_in_a_row} trials failed in a row, the last with: {reason}"
            )

    def stop(self, number: int) -> None:
        """Its worker learns of it at its next report."""
        if not (trial := self.ledger.trials[number]).finished:
            self._set_state(trial, "pruned", STOPPED)

    def close(self) -> None:
        """Paused trials stay so where a larger budget could still promote them."""
        trials = self.ledger.trials
        unstarted = self.plan.unstarted(trials) + len(self.enqueued)
        waiting = self._idle() or self._baseline_waits()
        if unstarted or waiting or self.plan.asha.promotable(trials, closing=True):
            left = unstarted + sum(not trial.finished for trial in trials)
            logger.warning("The budget leaves %d trials unfinished; raise it to go on", left)
            return
        for trial in trials:
            if trial.state == "paused":
                self._set_state(trial, "pruned", f"not promoted at epoch {len(trial.epochs)}")

    def _start_one(self) -> Trial | None:
        trials, closing, request = self.ledger.trials, self._closing(), {}
        if self.enqueued and trials:  # Trial 0 is the baseline.
            request = {"request": next(iter(self.enqueued))}
            proposal = self.enqueued.pop(request["request"])
        elif self._baseline_waits() and not self.plan.baseline_can_wait(trials, len(self.active)):
            return self._set_state(trials[0], "running", _promotion_of(trials[0]))
        elif promotable := self.plan.asha.promotable(trials, closing):
            return self._set_state(promotable[0], "running", _promotion_of(promotable[0]))
        elif closing:
            return None
        else:
            proposal = self.plan.propose(trials)
        distributions = self.plan.space.distributions if self.plan.space else {}
        config = proposal.config.as_dict()
        return self._announce(
            self.ledger.add(proposal.params, distributions, config, proposal.label, **request)
        )

    def _closing(self) -> bool:
        """No new trial starts once the budget left is what the leaders need to finish."""
        trials, at_once = self.ledger.trials, max(1, len(self.active))
        return not self.plan.unstarted(trials) or (
            len(trials) > 1 and self.spending.is_over(1.5 * self.plan.asha.epochs, at_once)
        )

    def _baseline_waits(self) -> bool:
        return any(trial.state == "paused" for trial in self.ledger.trials[:1])

    def _is_affordable(self, trial: Trial) -> bool:
        return self.spending.allows(self.ledger.trials, self.plan.asha.epochs, trial)

    def _idle(self) -> list[Trial]:
        return [
            t for t in self.ledger.trials if t.state == "running" and t.number not in self.active
        ]

    def _on_setback(self, trial: Trial, setback: Setback) -> None:
        if setback.kind == "storage":
            raise StorageUnavailable(setback.reason)
        if setback.kind == "device":
            raise StudyFailed(setback.reason)
        if setback.kind == "diverged":
            self._set_state(trial, "diverged", setback.reason)
        elif setback.kind == "lost_weights":
            logger.warning("%s, so trial %d is trained again", setback.reason, trial.number)
            self._announce(self.ledger.restart(trial.number))
        else:
            verdict = self.retries.on_out_of_memory(trial.number, setback.card_share, self.active)
            if verdict == "retry":
                logger.warning("Trial %d ran out of memory, and will be tried again", trial.number)
            self._act_on(verdict, trial, f"out of memory: {setback.reason}")

    def _act_on(self, verdict: Verdict, trial: Trial, reason: str) -> None:
        if verdict == "stop the study":
            raise StudyFailed(
                f"no trial makes progress, and none is marked as failed; trial {trial.number}: "
                f"{reason}. Free the card or the node and give the same command, or give that "
                "trial up with `hpo stop`"
            )
        if verdict == "blame the trial":
            if trial.number == 0:  # Left unfinished, so that a later run still has its baseline.
                raise StudyFailed(f"trial 0 fails again and again: {reason}")
            self._set_state(trial, "failed", reason)

    def _record(self, trial: Trial, epoch: Epoch) -> Trial:
        assert epoch.number == len(trial.epochs) + 1
        elapsed, gpus = self.spending.elapsed_seconds(), self.spending.gpus_a_trial
        epoch = dataclasses.replace(epoch, time=time.time(), study_seconds=elapsed, gpus=gpus)
        self.spending.add(epoch)
        self.retries.on_epoch(trial.number)
        if trial.number:
            self.failures_in_a_row = 0
        return self._decide(self._announce(self.ledger.record(trial.number, epoch)))

    def _decide(self, trial: Trial) -> Trial:
        asha, trained = self.plan.asha, len(trial.epochs)
        state = asha.state_after_epoch(trial, self.ledger.trials)
        if trial.number == 0 and trained == self.plan.baseline_rung:
            others = len(self.active - {0})
            state = "paused" if self.plan.baseline_can_wait(self.ledger.trials, others) else state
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
        self.retries.forget(trial.number)
        return self._announce(self.ledger.set_state(trial.number, state, reason))

    def _announce(self, trial: Trial) -> Trial:
        for listener in self.listeners:
            listener(trial)
        return trial
