"""A second copy of the ledger's lines. It shows a ledger cut short, and `hpo repair` reads it."""

import contextlib
import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

from hpo.record.damage import DamagedLedger, check_lines
from hpo.record.journal_lines import END_TRIAL, STUDY_NOTE, Line, read_lines
from infra.errors import InfraError
from infra.storage import Storage, open_storage

FOLDER = "ledger-copy"
MOST_LINES_BEHIND = 200

_PART = re.compile(r"(\d+)-(\d+)\.jsonl")
_URGENT = re.compile(rb'"op_code":(%d|%d),' % (STUDY_NOTE, END_TRIAL))


def copied_parts(study: Storage) -> dict[str, range]:
    """Each file of the copy, with the numbers of its lines."""
    matches = filter(None, map(_PART.fullmatch, study.child(FOLDER).sizes()))
    return {part[0]: range(int(part[1]), int(part[2]) + 1) for part in matches}


def merged_with_copy(study: Storage, content: bytes) -> bytes:
    """Every sound line of the ledger or its copy, once and in order."""
    parts = copied_parts(study)
    ordered = sorted(parts, key=lambda name: (parts[name].start, -parts[name].stop))
    copies = [read_lines(study.child(FOLDER).read(name)) for name in ordered]
    own = read_lines(content)
    sealed, copied = _by_number(own), _by_number(list(itertools.chain(*copies)))
    if any(sealed.get(number, text) != text for number, text in copied.items()):
        copies, copied = [], {}  # It is the copy of another ledger.
    beginnings = [_format_1(lines) for lines in (own, *copies[:1])]
    beginning = max(beginnings, key=lambda lines: (len(lines), _is_sound(lines)))
    texts = [line.text for line in beginning] + [t for _, t in sorted((copied | sealed).items())]
    return b"".join(text + b"\n" for text in texts)


def _by_number(lines: list[Line]) -> dict[int, bytes]:
    return {line.number: line.text for line in lines if line.number}


def _format_1(lines: list[Line]) -> list[Line]:
    """The lines that 0.2.0 wrote before this release took the study over."""
    before = itertools.takewhile(lambda line: line.number is None, lines)
    return list({line.text: line for line in before if line.record}.values())


def _is_sound(lines: list[Line]) -> bool:
    try:
        check_lines(lines)
    except DamagedLedger:
        return False
    return True


class LedgerCopy:
    """Grows by a file of new lines at a time, off the control loop."""

    def __init__(self, study: Storage, content: bytes) -> None:
        """Starts anew from a sound ledger, which also mends a damaged copy."""
        self.study = open_storage(study.uri)  # It waits out no outage, and catches up later.
        self.folder = self.study.child(FOLDER)
        self.thread, self.lock = ThreadPoolExecutor(1, "ledger-copy"), threading.Lock()
        self.pending, self.copied, self.behind = bytearray(content), 0, 0
        self.thread.submit(self._write)

    def append(self, lines: bytes) -> None:
        with self.lock:
            self.pending += lines
        self.behind += lines.count(b"\n")
        if _URGENT.search(lines) or self.behind >= MOST_LINES_BEHIND:
            self.behind = 0
            self.thread.submit(self._write)

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)
        self._write()

    def _write(self) -> None:
        with self.lock:
            lines = bytes(self.pending)
        if not lines:
            return
        first, last = self.copied + 1, self.copied + lines.count(b"\n")
        with contextlib.suppress(InfraError, OSError):
            self.folder.write(f"{first}-{last}.jsonl", lines)
            with self.lock:
                del self.pending[: len(lines)]
            self.copied = last
            if first == 1:
                parts = copied_parts(self.study).items()
                covered = (name for name, held in parts if held.stop <= last + 1)
                self.folder.delete(name for name in covered if name != f"1-{last}.jsonl")
