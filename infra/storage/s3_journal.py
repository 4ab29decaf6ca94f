"""A journal on S3, which cannot append: one file, and numbered parts that follow it.

Each append creates the next part, and fails if that exists. A new driver first creates an empty
part that is never deleted, so a predecessor that was only asleep cannot write again.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from infra.errors import InfraError, StudyBusy
from infra.storage import JOURNAL
from infra.storage.s3_client import ConditionFailed
from infra.storage.s3_lease import Lease

if TYPE_CHECKING:
    from infra.storage.s3 import S3Storage

PARTS = "ledger-parts"
PARTS_BETWEEN_MERGES = 200


def _name(part: int) -> str:
    return f"{part:010}"


def read(storage: "S3Storage") -> tuple[bytes, int]:
    """The journal, and the number of its next part."""
    parts = storage.child(PARTS)
    for _ in range(5):
        # Listed first: what a merge deletes before this is in the file that is read after it.
        listed = parts.sizes()
        try:
            merged, response = storage.get(JOURNAL)
            first = int(response["Metadata"].get("parts", 0))
        except FileNotFoundError:
            merged, first = b"", 0
        names = list(itertools.takewhile(listed.__contains__, map(_name, itertools.count(first))))
        with contextlib.suppress(FileNotFoundError):
            return merged + b"".join(parts.read_many(names)), first + len(names)
    raise InfraError(f"the ledger in {storage.uri} kept changing while it was read; try again")


class S3Journal:
    def __init__(self, storage: "S3Storage") -> None:
        self.storage, self.parts = storage, storage.child(PARTS)
        self.content, self.next_part = read(storage)
        self.whole = bytearray(self.content)
        self._create_part(b"")
        self.merge()

    def append(self, lines: bytes) -> None:
        self._create_part(lines)
        if self.next_part - self.merged_parts >= PARTS_BETWEEN_MERGES:
            self.merge()

    def merge(self) -> None:
        listed = self.parts.sizes()
        if _name(self.next_part) in listed:
            raise self._taken_over()
        self.storage.put(JOURNAL, bytes(self.whole), Metadata={"parts": str(self.next_part)})
        self.merged_parts = self.next_part
        self.parts.delete(name for name, size in listed.items() if size)

    def _create_part(self, lines: bytes) -> None:
        try:
            self.parts.put(_name(self.next_part), lines, IfNoneMatch="*")
        except ConditionFailed:
            # An earlier try of ours may have landed although its answer was lost.
            if self.parts.read(_name(self.next_part)) != lines:
                raise self._taken_over() from None
        self.whole += lines
        self.next_part += 1

    def _taken_over(self) -> StudyBusy:
        return StudyBusy(f"another driver has taken over the study in {self.storage.uri}")


@contextlib.contextmanager
def claimed(storage: "S3Storage") -> Iterator[S3Journal]:
    with Lease(storage):
        journal = S3Journal(storage)
        yield journal
        journal.merge()
