"""The only record of a study: an Optuna journal, written by one driver."""

import dataclasses
import json
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from hpo.record.trial import BASELINE, State, Trial
from model.errors import InputError
from model.tensor_file import check_format
from search_spaces.space import as_optuna_trial
from trainables.messages import Epoch
from trainables.objectives import Objective, as_loss

FORMAT_VERSION = 1
STUDY_ID = 0

_OPTUNA_STATES = {
    "completed": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "diverged": TrialState.FAIL,
    "failed": TrialState.FAIL,
}

optuna.logging.set_verbosity(optuna.logging.WARNING)


class _Backend(BaseJournalBackend):
    """Hands Optuna each record once, and holds new ones until they are committed."""

    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.unread, self.uncommitted = records, bytearray()

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        unread, self.unread = self.unread, []
        return unread

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.unread += logs
        for log in logs:
            self.uncommitted += json.dumps(log, separators=(",", ":")).encode() + b"\n"


class Ledger:
    """Every change is a line that makes sense alone, so a crash may cut the journal at any line."""

    def __init__(self, content: bytes, append: Callable[[bytes], None] | None = None) -> None:
        try:
            records = [json.loads(line) for line in content.splitlines()]
        except ValueError as error:
            raise InputError(f"the study's ledger is damaged ({error}); restore it") from None
        self._backend, self._append = _Backend(records), append
        self.optuna = JournalStorage(self._backend)
        self.notes: dict[str, Any] = {}
        self.trials: list[Trial] = []
        if records:
            self.notes = dict(self.optuna.get_study_user_attrs(STUDY_ID))
            check_format(
                self.notes.get("origin", {}).get("format", 0), FORMAT_VERSION, "the ledger"
            )
            frozen = self.optuna.get_all_trials(STUDY_ID, deepcopy=False)
            self.trials = [self._from_optuna(trial) for trial in frozen]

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
    ) -> Trial:
        template = as_optuna_trial(
            params,
            distributions,
            state=TrialState.RUNNING,
            user_attrs={"params": params, "config": config, "label": label, "started": time.time()},
        )
        template.datetime_start = datetime.now()
        number = self.optuna.create_new_trial(STUDY_ID, template)
        self._commit()
        self.trials.append(self._from_optuna(self.optuna.get_trial(number)))
        return self.trials[number]

    def record(self, number: int, epoch: Epoch) -> Trial:
        if epoch.scores:
            self.optuna.set_trial_intermediate_value(
                number, epoch.number, epoch.scores[self.objective]
            )
        self.optuna.set_trial_user_attr(number, f"epoch {epoch.number}", vars(epoch))
        return self._replace(number, epochs=(*self.trials[number].epochs, epoch))

    def set_state(self, number: int, state: State, reason: str = "") -> Trial:
        trial = self.trials[number]
        standing = {
            "state": state,
            "reason": reason,
            "ended": None if state == "running" else time.time(),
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

    def _from_optuna(self, frozen: FrozenTrial) -> Trial:
        notes = frozen.user_attrs
        if frozen.number == 0 and notes["label"] == "paper" and not self.has_variants:
            notes = notes | {"label": BASELINE}  # Its name in format 1.
        return Trial(
            frozen.number,
            objective=self.objective,
            epochs=tuple(
                Epoch(**value) for key, value in notes.items() if key.startswith("epoch ")
            ),
            **{key: notes[key] for key in ("params", "config", "label", "started")},
            **notes.get("standing", {}),
        )
