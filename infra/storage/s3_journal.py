"""Writes a journal on S3 so that a driver that stalls at any point can harm no successor.

An append creates the next part, and fails if that exists. A new driver first creates an empty
part, its fence, which is never deleted: its predecessor's next append runs into it. A merge
rewrites the one file, only if that is unchanged since before it looked for a successor's fence,
and then deletes only parts that it has merged.
"""

import contextlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from infra.errors import StorageUnavailable, StudyBusy
from infra.storage.journal import JOURNAL, PARTS, StoredJournal, assemble, part_name, part_sizes
from infra.storage.s3_client import ConditionFailed
from infra.storage.s3_conditions import Conditions
from infra.storage.s3_objects import S3Objects, in_parallel, metadata

PARTS_BETWEEN_MERGES = 200
TRIES = 6


@dataclass(frozen=True)
class Reading:
    journal: StoredJournal
    merged: bytes | None
    first_part: int | None
    next_part: int


def read_journal(objects: S3Objects) -> Reading:
    damage = None
    for _ in range(TRIES):
        try:
            reading = _read_once(objects)
        except FileNotFoundError:  # A merge took a part away.
            continue
        # A listing beside a writer can skip a new part, so only what is missing twice is lost.
        if reading.journal.damage in (None, damage):
            return reading
        damage = reading.journal.damage
    raise _restless(objects)


def _read_once(objects: S3Objects) -> Reading:
    folder = objects.child(PARTS)
    # Listed first: what a merge deletes before this is in the file that is read after it.
    sizes = part_sizes(folder.sizes())
    merged, first = None, None
    with contextlib.suppress(FileNotFoundError):
        merged, response = objects.get(JOURNAL)
        first = _first_part(response)
    unmerged = [number for number, size in sizes.items() if size and number >= (first or 0)]
    parts = dict.fromkeys(sizes, b"")
    parts.update(zip(unmerged, in_parallel(folder.read, map(part_name, unmerged)), strict=True))
    next_part = max(first or 0, max(sizes, default=-1) + 1)
    return Reading(assemble(objects.uri, merged, first, parts), merged, first, next_part)


def _first_part(response: dict[str, Any]) -> int | None:
    noted = metadata(response).get("parts")
    return None if noted is None else int(noted)


def _restless(objects: S3Objects) -> StorageUnavailable:
    return StorageUnavailable(f"the ledger in {objects.uri} keeps changing; try again")


class S3Journal:
    def __init__(
        self,
        objects: S3Objects,
        conditions: Conditions,
        confirm_claim: Callable[[], None],
        damaged_too: bool = False,
    ) -> None:
        self.objects, self.parts, self.conditions = objects, objects.child(PARTS), conditions
        self.confirm_claim, self.writer = confirm_claim, uuid.uuid4().hex
        found = read_journal(objects)
        if not damaged_too:
            found.journal.undamaged()
        self.content, self.damage = found.journal.content, found.journal.damage
        self.whole, self.next_part = bytearray(self.content), found.next_part
        self.merged_at_claim, self.unmerged_parts = found.merged, 0
        if found.merged is None and not self.damage:
            self._write_merged(b"")  # Before any part, so that parts without it mean damage.
        self._create_fence()
        if not self.damage and (found.first_part is None or found.merged != self.content):
            self._write_merged(self.content)

    def append(self, lines: bytes) -> None:
        StoredJournal(self.content, self.damage).undamaged()
        if lines:
            self._create_part(lines)
            self.whole += lines
            self.unmerged_parts += 1
        if self.unmerged_parts >= PARTS_BETWEEN_MERGES:
            self.merge()

    def replace(self, content: bytes) -> None:
        # The same bytes would keep their ETag, and let a predecessor's late merge undo this.
        self._write_merged(content + b" " * (content == self.merged_at_claim))
        self.content, self.whole, self.damage = content, bytearray(content), None

    def merge(self) -> None:
        self._write_merged(bytes(self.whole))

    def close(self) -> None:
        if self.unmerged_parts and self.parts.exists(self.fence):  # Else the study was erased.
            self.merge()

    def _write_merged(self, content: bytes) -> None:
        self.confirm_claim()
        for _ in range(TRIES):
            unchanged = self.conditions.unchanged(self.objects.version(JOURNAL))
            sizes = part_sizes(self.parts.sizes())
            if self.next_part in sizes:
                raise self._taken_over()
            try:
                notes = {"parts": str(self.next_part)}
                self.objects.put(JOURNAL, content, Metadata=notes, **unchanged)
            except ConditionFailed, FileNotFoundError:
                continue  # Either a fence is there now, or the write was ours or a predecessor's.
            self.unmerged_parts = 0
            merged = (number for number, size in sizes.items() if size and number < self.next_part)
            self.parts.delete(map(part_name, merged))
            return
        raise _restless(self.objects)

    def _create_fence(self) -> None:
        self.fence = part_name(self.next_part)
        self._create_part(b"")
        # Since we read, another driver may have used this number, merged the part and deleted it.
        with contextlib.suppress(FileNotFoundError):
            if (_first_part(self.objects.head(JOURNAL)) or 0) >= self.next_part:
                raise self._taken_over()

    def _create_part(self, lines: bytes) -> None:
        self.confirm_claim()
        name, notes = part_name(self.next_part), {"writer": self.writer}
        try:
            self.parts.put(name, lines, Metadata=notes, **self.conditions.unchanged(None))
        except ConditionFailed:
            if not self._has_written(name, lines):
                raise self._taken_over() from None
        self.next_part += 1

    def _has_written(self, name: str, lines: bytes) -> bool:
        """An earlier try may have landed although its answer was lost."""
        try:
            stored, response = self.parts.get(name)
        except FileNotFoundError:
            return False
        return (stored, metadata(response).get("writer")) == (lines, self.writer)

    def _taken_over(self) -> StudyBusy:
        return StudyBusy(f"another driver has taken over the study in {self.objects.uri}")
