"""Makes one ledger sound again, and sets the trials that lost something to be trained again."""

import contextlib
import dataclasses
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from hpo.record import ledger_copy
from hpo.record.damage import DamagedStudy
from hpo.record.journal_lines import read_lines
from hpo.record.ledger import Ledger
from hpo.record.ledger_file import checked_ledger, left_by_drivers
from hpo.record.requests import Request, send
from hpo.record.retention import kept_trials
from hpo.record.salvage import Salvage, rewritten, to_train_again
from hpo.record.stored_files import is_intact
from hpo.record.study import Study
from hpo.record.trial import Trial
from infra.storage import JOURNAL, Storage
from model import tensor_file
from model.errors import InputError
from trainables import files

KEPT_ASIDE = "before-repair"

Notes = dict[str, Any]
FindOrigin = Callable[[Notes], dict[str, Any] | None]
FindStart = Callable[[Notes, Sequence[Trial], dict[str, Any] | None], dict[str, Any] | None]
"""For a trial whose first line is lost: from the trials before it, and its files' configuration."""


class Repair:
    def __init__(self, root: Storage, name: str, origin: FindOrigin, start: FindStart) -> None:
        self.root, self.name, self.folder = root, name, root.child(name)
        self.find_origin, self.find_start = origin, start
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self.aside = self.folder.child(f"{KEPT_ASIDE}/{stamp}")
        self.done: list[str] = []

    def run(self) -> list[str]:
        """Returns what it did. Each step leaves a state from which it can be run again."""
        with self.folder.claim_journal(damaged_too=True) as journal:
            content = found = journal.content
            ledger = None if journal.damage else self._sound(content)
            if ledger is None:
                self._keep_aside(found)
                content = ledger_copy.merged_with_copy(self.folder, content)
                journal.replace(content)
                if ledger := self._sound(content):
                    self.done.append(f"{self.name}: the ledger is whole again")
                else:
                    content = self._salvaged(content)
                    ledger = Ledger(content)
            if lost := self._without_weights(ledger):
                self._keep_aside(found)
                content = self._with_retraining(ledger, lost)
            if self.done:
                self.folder.child(ledger_copy.FOLDER).erase()  # Its lines may have other numbers.
                journal.replace(content)
            ledger_copy.LedgerCopy(self.folder, content).close()
        if self.done:
            self.done.append(f"{self.name}: what was replaced is kept in {self.aside.uri}")
        return self.done

    def _sound(self, content: bytes) -> Ledger | None:
        try:
            return checked_ledger(self.root, self.name, left_by_drivers(self.folder), content)
        except DamagedStudy:
            return None

    def _keep_aside(self, content: bytes) -> None:
        if not self.aside.exists(JOURNAL):
            stored = self.folder.read(JOURNAL) if self.folder.exists(JOURNAL) else b""
            self.aside.write(JOURNAL, content if content.startswith(stored) else stored)

    def _salvaged(self, content: bytes) -> bytes:
        salvage, stored = Salvage(read_lines(content)), left_by_drivers(self.folder).trials
        if not (origin := salvage.notes.get("origin") or self.find_origin(salvage.notes)):
            self._start_over(stored)
            return b""
        notes, trials = {"origin": origin} | salvage.notes, list[Trial]()
        known = [n for n, remains in salvage.trials.items() if remains.start or remains.epochs]
        for number in range(max([-1, *known, *filter(self._stored_config, stored)]) + 1):
            remains, config = salvage.trials[number], self._stored_config(number)
            start = remains.start
            remains.is_doubtful = config is None and (start is None or remains.is_doubtful)
            if start is None or (config and "number" not in start and config != start["config"]):
                start = self.find_start(notes, trials, config)
                start = start and {"started": time.time()} | start
            if start is None:
                break
            trial = remains.as_trial(number, start, origin)
            if not trial.finished and (last := self._last_file(number)) > len(trial.epochs):
                self._copy_aside(number, "weights")
                trial = dataclasses.replace(trial, retrain_to=max(last, trial.retrain_to))
            if trial.retrain_to > len(trial.epochs):
                self.done.append(f"{self.name}: trial {number} lost epochs, and is trained again")
            trials.append(trial)
        self._move_aside([number for number in stored if number >= len(trials)])
        whole = sum(trial.finished for trial in trials)
        self.done.append(f"{self.name}: {len(trials)} trials were salvaged, {whole} finished")
        return rewritten(self.name, _still_true(notes, trials), trials, salvage.distributions)

    def _start_over(self, stored: list[int]) -> None:
        """Nothing says what the scores were earned on, so only configurations carry over."""
        configs = list(filter(None, (self._stored_config(number) for number in stored if number)))
        for config in configs:
            send(self.folder, Request(config))
        self._move_aside(stored)
        self.done.append(
            f"{self.name}: the ledger is beyond recovery, so the study starts over, with the "
            f"{len(configs)} configurations found in its files enqueued"
        )

    def _without_weights(self, ledger: Ledger) -> list[Trial]:
        if "settings" not in ledger.notes:
            return []
        study = Study(self.root, self.name, ledger, live=False)
        keep = None if ledger.has_variants or "/" in self.name else study.config.keep
        if keep:  # Those in retraining will take their places back.
            retraining = (t.retrain_to > 0 and not t.finished for t in ledger.trials[1:])
            keep = max(0, keep - sum(retraining))
        kept = (ledger.trials[n] for n in sorted(kept_trials(study, keep)) if ledger.trials)
        return [
            trial
            for trial in kept
            if trial.state == "completed"
            if not is_intact(self.root, study.weights_key(trial) or "", "weights")
        ]

    def _with_retraining(self, ledger: Ledger, lost: list[Trial]) -> bytes:
        trials = list(ledger.trials)
        for trial in lost:
            trials[trial.number] = to_train_again(trial, len(trial.epochs))
            self._copy_aside(trial.number, "weights")
            self.done.append(
                f"{self.name}: trial {trial.number} lost its weights, and is trained again"
            )
        notes = _still_true(ledger.notes, trials)
        return rewritten(self.name, notes, trials, ledger.distributions())

    def _files(self, number: int) -> tuple[Storage, dict[str, tuple[str, int]]]:
        folder = self.folder.child(files.trial_folder(number))
        named = {name: files.kind_and_epoch(name) for name in sorted(folder.sizes(), reverse=True)}
        return folder, {name: parsed for name, parsed in named.items() if parsed}

    def _last_file(self, number: int) -> int:
        return max((epoch for _, epoch in self._files(number)[1].values()), default=0)

    def _stored_config(self, number: int) -> dict[str, Any] | None:
        folder, named = self._files(number)
        for name, (kind, _) in named.items():
            if kind != "samples":
                with contextlib.suppress(InputError), folder.borrowed(name) as path:
                    return tensor_file.read(kind, path)[1]["config"]
        return None

    def _copy_aside(self, number: int, prefix: str = "") -> None:
        place = files.trial_folder(number)
        for name in self.folder.child(place).sizes():
            if name.startswith(prefix):
                with self.folder.borrowed(f"{place}/{name}") as path:
                    self.aside.write_file(f"{place}/{name}", path)

    def _move_aside(self, numbers: list[int]) -> None:
        for number in numbers:
            self._copy_aside(number)
            self.folder.child(files.trial_folder(number)).erase()


def _still_true(notes: Notes, trials: Sequence[Trial]) -> Notes:
    tested = {f"test {trial.number}" for trial in trials if trial.finished}
    return {
        key: note
        for key, note in notes.items()
        if key != "published" and (key in tested or not key.startswith("test "))
    }
