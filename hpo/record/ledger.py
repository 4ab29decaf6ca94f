"""The only record of a study: an Optuna journal, written by one driver."""

import bisect
import collections
import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import TrialState

from hpo.record.damage import MALFORMED, DamagedLedger, check_lines
from hpo.record.journal_lines import (
    CREATE_TRIAL,
    STUDY_NOTE,
    TRIAL_NOTE,
    Record,
    read_lines,
    sealed,
)
from hpo.record.trial import BASELINE, State, Trial
from infra.environment import log_level
from model.tensor_file import check_format
from search_spaces.space import as_optuna_trial
from trainables.messages import Epoch
from trainables.objectives import Objective, as_loss

FORMAT_VERSION = 2
STUDY_ID = 0

_OPTUNA_STATES = {
    "completed": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "diverged": TrialState.FAIL,
    "failed": TrialState.FAIL,
}


class _Backend(BaseJournalBackend):
    """Hands Optuna each record once, and holds new ones until they are committed."""

    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.unread, self.uncommitted, self.line_count = records, bytearray(), len(records)

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        unread, self.unread = self.unread, []
        return unread

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.unread += logs
        for log in logs:
            self.line_count += 1
            self.uncommitted += sealed(log, self.line_count)


class Ledger:
    """Every change is a line that makes sense alone, so a crash may cut the journal at any line."""

    notes: dict[str, Any]
    trials: list[Trial]

    def __init__(self, content: bytes, append: Callable[[bytes], None] | None = None) -> None:
        lines = read_lines(content)
        records = [line.record for line in lines if line.record]
        check_ledger_format(records)
        check_lines(lines)
        self._append, self.is_sealed = append, any(line.number for line in lines)
        try:
            self._replay(records)
        except MALFORMED:  # Only a changed line of format 1 gets this far.
            raise DamagedLedger(self._first_malformed(records), "it was changed") from None

    @property
    def line_count(self) -> int:
        return self._backend.line_count

    @property
    def begun(self) -> bool:
        return "origin" in self.notes

    @property
    def objective(self) -> Objective:
        return self.notes["origin"]["objective"]

    @property
    def has_variants(self) -> bool:
        return bool(self.notes["origin"].get("fixed", {}).get("variants"))

    def distributions(self) -> dict[str, BaseDistribution]:
        """Each searched field's range, as the latest trial that drew it had it."""
        frozen = self.optuna.get_all_trials(STUDY_ID, deepcopy=False)
        return {name: span for trial in frozen for name, span in trial.distributions.items()}

    def begin(self, name: str, objective: Objective, **origin: Any) -> None:
        if not self.optuna.get_all_studies():
            lower_is_better = as_loss(objective, 1) > 0
            direction = StudyDirection.MINIMIZE if lower_is_better else StudyDirection.MAXIMIZE
            with log_level("optuna", logging.WARNING):
                self.optuna.create_new_study([direction], name)
        self.note("origin", {**origin, "objective": objective, "format": FORMAT_VERSION})

    def note(self, key: str, value: Any) -> None:
        if self.notes.get(key) != value:
            self.optuna.set_study_user_attr(STUDY_ID, key, value)
            self._commit()
            self.notes = {**self.notes, key: value}

    def add(
        self,
        params: dict[str, Any],
        distributions: Mapping[str, BaseDistribution],
        config: dict[str, Any],
        label: str = "",
        **more: Any,
    ) -> Trial:
        """`more` has further fields of `Trial`."""
        start: dict[str, Any] = {"params": params, "config": config, "label": label}
        # Optuna numbers trials by counting lines, and one may get lost.
        start |= {"started": time.time(), **more, "number": len(self.trials)}
        template = as_optuna_trial(
            params, distributions, state=TrialState.RUNNING, user_attrs=start
        )
        template.datetime_start = datetime.fromtimestamp(start["started"])
        number = self.optuna.create_new_trial(STUDY_ID, template)
        self._commit()
        self.trials.append(self._started(number, start))
        return self.trials[number]

    def record(self, number: int, epoch: Epoch) -> Trial:
        if epoch.scores:
            self.optuna.set_trial_intermediate_value(
                number, epoch.number, epoch.scores[self.objective]
            )
        self.optuna.set_trial_user_attr(number, f"epoch {epoch.number}", vars(epoch))
        return self._replace(number, epochs=(*self.trials[number].epochs, epoch))

    def restart(self, number: int) -> Trial:
        """Forgets an unfinished trial's epochs. Optuna's own are replaced as they come again."""
        trial = self.trials[number]
        reached = max(len(trial.epochs), trial.retrain_to)
        self.optuna.set_trial_user_attr(number, "restart", {"retrain_to": reached})
        return self._replace(number, epochs=(), retrain_to=reached)

    def set_state(
        self, number: int, state: State, reason: str = "", ended: float | None = None
    ) -> Trial:
        trial = self.trials[number]
        standing = {
            "state": state,
            "reason": reason,
            "ended": None if state == "running" else ended or time.time(),
        }
        self.optuna.set_trial_user_attr(number, "standing", standing)
        if optuna_state := _OPTUNA_STATES.get(state):
            score = None if optuna_state == TrialState.FAIL else trial.score(self.objective)
            self.optuna.set_trial_state_values(
                number, optuna_state, None if score is None else [score]
            )
        return self._replace(number, **standing)

    def mend(self) -> None:
        """Tells Optuna of an ending whose second line a crash cut off."""
        for frozen in self.optuna.get_all_trials(STUDY_ID, False, [TrialState.RUNNING]):
            if (trial := self.trials[frozen.number]).finished:
                self.set_state(trial.number, trial.state, trial.reason)

    def _replace(self, number: int, **changes: Any) -> Trial:
        self._commit()
        self.trials[number] = dataclasses.replace(self.trials[number], **changes)
        return self.trials[number]

    def _commit(self) -> None:
        assert self._append, "this ledger was opened for reading"
        self._append(bytes(self._backend.uncommitted))
        self._backend.uncommitted.clear()

    def _replay(self, records: list[Record]) -> None:
        self._backend = _Backend(list(records))
        self.optuna = JournalStorage(self._backend)
        self.notes, self.trials = {}, []
        changes: dict[int, dict[str, Any]] = collections.defaultdict(lambda: {"epochs": []})
        for record in records:
            if record["op_code"] == STUDY_NOTE:
                self.notes |= record["user_attr"]
            elif record["op_code"] == CREATE_TRIAL:
                self.trials.append(self._started(len(self.trials), record["user_attrs"]))
            elif record["op_code"] == TRIAL_NOTE:
                ((key, value),) = record["user_attr"].items()
                own = changes[record["trial_id"]]
                if key.startswith("epoch "):
                    own["epochs"].append(Epoch(**value))
                else:
                    own |= value | ({"epochs": []} if key == "restart" else {})
        for number, own in changes.items():
            own["epochs"] = tuple(own["epochs"])
            self.trials[number] = dataclasses.replace(self.trials[number], **own)

    def _first_malformed(self, records: list[Record]) -> int:
        def fails(count: int) -> bool:
            try:
                self._replay(records[:count])
            except MALFORMED:
                return True
            return False

        return bisect.bisect_left(range(len(records)), True, key=fails)

    def _started(self, number: int, start: dict[str, Any]) -> Trial:
        # The baseline's names in format 1, in a search and in its confirmation.
        if start["label"] in ("paper", "trial 0") and not self.has_variants:
            start = start | {"label": BASELINE}
        return Trial.from_start(start, number, self.objective)


def check_ledger_format(records: list[Record]) -> None:
    for record in records[:3]:
        with contextlib.suppress(KeyError, TypeError):
            check_format(record["user_attr"]["origin"]["format"], FORMAT_VERSION, "the ledger")
