"""Reads what a damaged ledger still says, and writes a sound one from it."""

import collections
import contextlib
import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution, json_to_distribution

from hpo.record import journal_lines as op
from hpo.record.damage import MALFORMED, UNFINISHED, is_consistent, last_epoch_of
from hpo.record.journal_lines import Line, Record
from hpo.record.ledger import Ledger
from hpo.record.trial import STOPPED, Trial
from trainables.messages import Epoch


@dataclass
class Remains:
    """Of one trial."""

    start: dict[str, Any] | None = None
    is_doubtful: bool = False
    """`start` may be a neighbour's."""
    epochs: dict[int, Epoch] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)
    """As the separate lines for Optuna have them."""
    standing: dict[str, Any] | None = None
    retrain_to: int = 0

    def as_trial(self, number: int, start: dict[str, Any], origin: dict[str, Any]) -> Trial:
        """With its epochs if they are whole, and otherwise set to be trained again."""
        objective, standing = origin["objective"], self.standing
        trial = Trial.from_start(start, number, objective)
        trial = dataclasses.replace(trial, retrain_to=max(trial.retrain_to, self.retrain_to))
        if standing is None or standing["state"] in UNFINISHED:  # The director decides anew.
            standing, reached = {}, max(self.epochs, default=0)
        else:
            shown = last_epoch_of(standing, origin.get("fixed", {}).get("epochs")) or 0
            reached = max([shown, *self.epochs, *self.scores])
        whole: list[Epoch] = []
        while epoch := self.epochs.get(len(whole) + 1):
            score = epoch.scores.get(objective)
            if self.scores.get(epoch.number, score) != score or (epoch.scores and score is None):
                break
            whole.append(epoch)
        if standing.get("reason") == STOPPED or (len(whole) == reached and not self.is_doubtful):
            return dataclasses.replace(trial, epochs=tuple(whole), **standing)
        return to_train_again(trial, reached)


class Salvage:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.notes: dict[str, Any] = {}
        self.trials: dict[int, Remains] = collections.defaultdict(Remains)
        self.distributions: dict[str, BaseDistribution] = {}
        self._unnumbered: list[dict[str, Any]] = []
        for line in {line.text: line for line in lines}.values():
            if line.record:
                with contextlib.suppress(*MALFORMED):
                    self._take(line.record, is_sealed=line.number is not None)
        self._number_starts()
        origin = self.notes.get("origin")
        if not (isinstance(origin, dict) and {"objective", "format"} <= origin.keys()):
            self.notes.pop("origin", None)

    def _take(self, record: Record, is_sealed: bool) -> None:
        if record["op_code"] == op.STUDY_NOTE:
            self.notes |= record["user_attr"]
        elif record["op_code"] == op.CREATE_TRIAL and is_consistent(start := record["user_attrs"]):
            float(Trial.from_start(start, 0, "fid").started)  # Raises if it is malformed.
            spans = record["distributions"].items()
            self.distributions |= {name: json_to_distribution(span) for name, span in spans}
            if "number" in start:
                self.trials[start["number"]].start = start
            else:
                self._unnumbered.append(start)
        elif record["op_code"] == op.SCORE:
            score = record["intermediate_value"]
            self.trials[int(record["trial_id"])].scores[int(record["step"])] = score
        elif record["op_code"] == op.TRIAL_NOTE:
            ((key, value),) = record["user_attr"].items()
            remains = self.trials[int(record["trial_id"])]
            if key == "restart":
                remains.epochs, remains.scores, remains.retrain_to = {}, {}, value["retrain_to"]
            elif key == "standing":
                remains.standing = {name: value[name] for name in ("state", "reason", "ended")}
            elif key == f"epoch {(epoch := Epoch(**value)).number}":
                if is_sealed:  # Later ones are from before a restart.
                    remains.epochs = {n: e for n, e in remains.epochs.items() if n < epoch.number}
                remains.epochs[epoch.number] = epoch

    def _number_starts(self) -> None:
        """Format 1 numbers trials by their order. One that reported before it began shows a gap."""
        number = 0
        for start in sorted(self._unnumbered, key=lambda start: start["started"]):
            while self._times(number)[0] < start["started"]:
                self._doubt_those_before(number)
                number += 1
            self.trials[number].start = start
            number += 1
        if self._unnumbered and number in self.trials and not self.trials[number].start:
            self._doubt_those_before(number)

    def _doubt_those_before(self, gap: int) -> None:
        """Where trials ran side by side, the line that is gone may be an earlier one's."""
        for number in reversed(range(gap)):
            first = self.trials[number + 1].epochs.get(1)
            began = first.time - first.seconds.get("total", 0) if first else 0
            if began >= self._times(number)[-1]:
                return
            self.trials[number].is_doubtful = True

    def _times(self, number: int) -> list[float]:
        epochs = self.trials[number].epochs.values()
        return sorted(epoch.time for epoch in epochs) or [math.inf]


def to_train_again(trial: Trial, reached: int) -> Trial:
    reached = max(reached, trial.retrain_to)
    return dataclasses.replace(
        trial, state="running", reason="", ended=None, epochs=(), retrain_to=reached
    )


def rewritten(
    name: str,
    notes: Mapping[str, Any],
    trials: Sequence[Trial],
    distributions: Mapping[str, BaseDistribution],
) -> bytes:
    """Optuna lets no finished trial change, so one that is trained again needs a new journal."""
    content = bytearray()
    ledger = Ledger(b"", content.extend)
    ledger.begin(name, **notes["origin"])
    for key, note in notes.items():
        ledger.note(key, note)
    for trial in trials:
        more = {key: getattr(trial, key) for key in ("started", "request", "retrain_to")}
        ledger.add(trial.params, distributions, trial.config, trial.label, **more)
        for epoch in trial.epochs:
            ledger.record(trial.number, epoch)
        if trial.state != "running" or trial.reason:
            ledger.set_state(trial.number, trial.state, trial.reason, trial.ended)
    return bytes(content)
