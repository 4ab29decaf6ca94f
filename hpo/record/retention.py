"""Keeps what resuming and exporting need, and deletes the rest."""

import collections
import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from hpo.record.study import Study
from hpo.record.trial import STOPPED, Trial, ranked
from infra.errors import InfraError
from infra.storage import open_storage
from trainables import files

# A worker may still be uploading a checkpoint when its trial is pruned.
SECONDS_TO_SECOND_SWEEP = 120


def kept_trials(study: Study, keep: int | None) -> set[int]:
    """The finished trials whose weights stay. `keep` counts the best; None is all."""
    trials = study.ledger.trials
    stopped = [trial for trial in trials if trial.reason == STOPPED]
    kept = [*ranked(trials[1:])[:keep], *stopped, study.best]
    return {0, *(trial.number for trial in kept if trial)}


def surplus(trial: Trial, names: list[str], keeps_weights: bool) -> list[str]:
    """The files of one trial that nothing will read again."""
    needed: set[str] = set()
    if not trial.finished:  # The earlier one stands in if the newest is damaged.
        checkpoints = files.checkpoints_to_resume(names, len(trial.epochs))
        needed.update(checkpoints[: 2 if trial.state == "running" else 1])
    if trial.best_epoch and (keeps_weights or not trial.finished):
        needed.add(files.weights(trial.best_epoch.number))

    def is_surplus(name: str) -> bool:
        parsed = files.kind_and_epoch(name)
        if parsed is None:  # A write that is under way, or was cut off.
            return trial.finished and name.endswith(".partial")
        kind, epoch = parsed
        if epoch > len(trial.epochs):  # Its report may be on the way.
            return trial.finished
        return kind != "samples" and name not in needed

    return [name for name in names if is_surplus(name)]


class Retention:
    def __init__(self, study: Study, keep: int | None) -> None:
        self.study, self.keep = study, keep
        self.impatient = open_storage(study.storage.uri)  # Its thread must not outlast a stop.
        self.thread = ThreadPoolExecutor(1, "retention")
        self.to_sweep_again: collections.deque[tuple[float, int]] = collections.deque()

    def notice(self, trial: Trial) -> None:
        if trial.finished or (trial.epochs and trial.epochs[-1].scores):
            self.thread.submit(self._sweep_after, trial.number)
        if trial.finished:
            self.to_sweep_again.append((time.monotonic() + SECONDS_TO_SECOND_SWEEP, trial.number))
        while self.to_sweep_again and self.to_sweep_again[0][0] < time.monotonic():
            self.thread.submit(self._sweep_after, self.to_sweep_again.popleft()[1])

    @contextlib.contextmanager
    def on_duty(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.thread.shutdown(wait=False, cancel_futures=True)

    def sweep_all(self) -> None:
        by_trial = collections.defaultdict(list)
        for key in self.study.storage.child("trials").sizes():
            number, _, name = key.partition("/")
            by_trial[number].append(name)
        kept = kept_trials(self.study, self.keep)
        for trial in self.study.ledger.trials:
            doomed = surplus(trial, by_trial[str(trial.number)], trial.number in kept)
            if doomed:
                self.study.storage.child(files.trial_folder(trial.number)).delete(doomed)

    def _sweep_after(self, number: int) -> None:
        trials = [self.study.ledger.trials[number]]
        if trials[0].state == "completed" and self.keep:  # It may have displaced another.
            trials += ranked(self.study.ledger.trials[1:])[self.keep : self.keep + 2]
        with contextlib.suppress(InfraError):  # The sweep at the end makes up for it.
            for trial in trials:
                folder = self.impatient.child(files.trial_folder(trial.number))
                kept = trial.finished and trial.number in kept_trials(self.study, self.keep)
                folder.delete(surplus(trial, list(folder.sizes()), kept))
