"""Holds a stored ledger against the files beside it, which show what it must have recorded."""

from collections.abc import Callable
from dataclasses import dataclass

from hpo.record.damage import DamagedLedger, damaged_study
from hpo.record.ledger import Ledger
from hpo.record.ledger_copy import copied_parts
from infra.storage import JOURNAL, Storage
from trainables import files


@dataclass(frozen=True)
class Traces:
    copied_lines: int
    trials: list[int]
    """Those that have files."""
    last_files: dict[int, int]
    """Without a copy, which is how 0.2.0 left a study: the last epoch of each that has a file."""


def left_by_drivers(study: Storage) -> Traces:
    copied = max((held.stop - 1 for held in copied_parts(study).values()), default=0)
    trials = study.child("trials")
    numbers = sorted(int(name) for name in trials.children() if name.isdecimal())
    last_files: dict[int, int] = {}
    for key in () if copied or not numbers else trials.sizes():
        number, _, name = key.partition("/")
        if number.isdecimal() and (parsed := files.kind_and_epoch(name)):
            last_files[int(number)] = max(parsed[1], last_files.get(int(number), 0))
    return Traces(copied, numbers, last_files)


def checked_ledger(
    root: Storage,
    name: str,
    traces: Traces,
    content: bytes,
    append: Callable[[bytes], None] | None = None,
) -> Ledger:
    folder = root.child(name)
    path = f"{folder.uri}/{JOURNAL}"
    try:
        ledger = Ledger(content, append)
    except DamagedLedger as damage:
        problem = f"{path} is damaged at line {damage.line}: {damage.problem}"
        raise damaged_study(root.uri, name, problem) from None
    if sign := _sign_of_more(folder, ledger, traces):
        lines = ledger.line_count
        cut = f"is damaged: it ends at line {lines}" if lines else "is empty or missing"
        raise damaged_study(root.uri, name, f"{path} {cut}, but {sign}")
    return ledger


def _sign_of_more(folder: Storage, ledger: Ledger, traces: Traces) -> str | None:
    if traces.copied_lines > ledger.line_count:
        return f"{traces.copied_lines} lines were written"
    for number in traces.trials:
        if number >= len(ledger.trials):
            if folder.child(files.trial_folder(number)).sizes():
                return f"trial {number} has files"
            continue
        # 0.2.0 wrote no file of an epoch before it had reported the one before.
        last = traces.last_files.get(number, 0)
        if not ledger.is_sealed and last > len(ledger.trials[number].epochs) + 1:
            return f"trial {number} has files of epoch {last}"
    return None
