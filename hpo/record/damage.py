"""Finds the first line at which a ledger is not what its drivers wrote."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hpo.record import journal_lines as op
from hpo.record.journal_lines import Line, Record
from model.errors import InputError

UNFINISHED = ("running", "paused")
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError)


class DamagedStudy(InputError):
    """The study exists, and `hpo repair` has to come before anything else."""


def damaged_study(root_uri: str, name: str, problem: str) -> DamagedStudy:
    command = shlex.join(["hpo", "repair", name.partition("/")[0], "--storage", root_uri])
    return DamagedStudy(f"{problem}; to go on, run `{command}`")


class DamagedLedger(InputError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"the ledger is damaged at line {line}: {problem}")
        self.line, self.problem = line, problem


def check_lines(lines: list[Line]) -> None:
    history, is_sealed = _Format1History(), False
    for place, line in enumerate(lines, 1):
        if line.record is None:
            raise DamagedLedger(place, "it is unreadable or was changed")
        if line.number is not None:
            is_sealed = True
            if line.number != place:
                raise DamagedLedger(place, f"line {line.number} stands in its place")
        elif is_sealed:
            raise DamagedLedger(place, "no driver of this release wrote it")
        elif problem := history.problem_with(line):
            raise DamagedLedger(place, problem)


def last_epoch_of(standing: dict[str, Any], epochs: int | None) -> int | None:
    """Where a trial must have been to get this standing, if that shows."""
    if named := re.fullmatch(
        r"(?:(?:not )?promoted|outranked|stopped improving) at epoch (\d+)", standing["reason"]
    ):
        return int(named[1])
    return epochs if standing["state"] == "completed" else None


@dataclass
class _Seen:
    state: str = "running"
    scores: list[float | None] = field(default_factory=list)
    ended: bool = False


class _Format1History:
    """Lines of 0.2.0 have no checksums, so they are held to the order in which it wrote them."""

    def __init__(self) -> None:
        self.texts: set[bytes] = set()
        self.notes: dict[str, Any] = {}
        self.trials: list[_Seen] = []
        self.previous: Record = {}

    def problem_with(self, line: Line) -> str | None:
        assert line.record
        if line.text in self.texts:
            return "it repeats an earlier line"
        try:
            problem = next(self._problems(line.record), None)
        except MALFORMED:
            return "it was changed"
        self.texts.add(line.text)
        self.previous = line.record
        return problem

    def _problems(self, record: Record) -> Iterator[str]:
        code, previous = record["op_code"], self.previous
        if (code == op.CREATE_STUDY) != (not previous):
            yield "a ledger begins by creating its study, and does so once"
        # Two lines make one change. Only a crash, and so another driver, can come between them.
        if previous.get("worker_id") == record["worker_id"]:
            about = record.get("trial_id") == previous.get("trial_id")
            if previous["op_code"] == op.SCORE and not (about and _note(record, "epoch ")):
                yield f"epoch {previous['step']} of trial {previous['trial_id']} is missing"
            standing = _note(previous, "standing")
            ended = standing and standing["state"] not in UNFINISHED
            if ended and not (about and code == op.END_TRIAL):
                yield f"the end of trial {previous['trial_id']} is missing"
        if code == op.STUDY_NOTE:
            self.notes |= record["user_attr"]
            if "origin" not in self.notes:
                yield "the study's origin is missing before it"
        elif code == op.CREATE_TRIAL:
            if not {"code", "settings"} <= self.notes.keys():
                yield "the study's settings are missing before it"
            if not is_consistent(record["user_attrs"]):
                yield "its settings contradict each other"
            self.trials.append(_Seen())
        elif code != op.CREATE_STUDY:
            if not 0 <= (number := record["trial_id"]) < len(self.trials):
                yield f"the start of trial {number} is missing before it"
            yield from self._trial_problems(number, self.trials[number], record)

    def _trial_problems(self, number: int, seen: _Seen, record: Record) -> Iterator[str]:
        origin, previous = self.notes["origin"], self.previous
        if seen.ended:
            yield f"trial {number} has ended before it"
        if record["op_code"] == op.END_TRIAL:
            if seen.state in UNFINISHED:
                yield f"the state of trial {number} is missing before it"
            if record["values"] and record["values"][0] not in seen.scores:
                yield f"trial {number} never had this score"
            seen.ended = True
        elif standing := _note(record, "standing"):
            reached = last_epoch_of(standing, origin["fixed"]["epochs"])
            if reached not in (None, len(seen.scores)):
                yield f"epoch {len(seen.scores) + 1} of trial {number} is missing before it"
            is_after_pause = "promoted at" in standing["reason"]
            if is_after_pause and seen.state not in ("paused", standing["state"]):
                yield f"the pause of trial {number} is missing before it"
            seen.state = standing["state"]
        else:
            epoch = record["step"] if record["op_code"] == op.SCORE else None
            values = _note(record, "epoch ")
            if (epoch or values["number"]) != len(seen.scores) + 1:
                yield f"epoch {len(seen.scores) + 1} of trial {number} should stand here"
            if seen.state != "running":
                yield f"the promotion of trial {number} is missing before it"
            if epoch is None:
                score = values["scores"].get(origin["objective"])
                if score is not None and score != previous.get("intermediate_value"):
                    yield f"the score of trial {number} differs from the line before it"
                seen.scores.append(score)


def is_consistent(start: dict[str, Any]) -> bool:
    """Whether a trial's searched fields agree with its whole configuration."""
    return {"label", "started"} <= start.keys() and all(
        start["config"][name] == value for name, value in start["params"].items()
    )


def _note(record: Record, prefix: str) -> Any:
    notes = record["user_attr"] if record["op_code"] == op.TRIAL_NOTE else {}
    return next((value for key, value in notes.items() if key.startswith(prefix)), None)
