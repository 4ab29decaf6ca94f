"""What a folder and an S3 prefix both do."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol


class JournalWriter(Protocol):
    content: bytes
    """The whole lines that the journal held when it was claimed or last replaced."""
    damage: str | None
    """What is missing from it. `append` refuses until `replace` has been called."""

    def append(self, lines: bytes) -> None:
        """Returns once the lines would survive the loss of this process and machine."""

    def replace(self, content: bytes) -> None:
        """A reader, or the driver after a crash, finds the old journal or the new one."""


class Storage(Protocol):
    """A missing key raises FileNotFoundError, and an outage or a refusal StorageUnavailable."""

    uri: str

    def child(self, name: str) -> Storage: ...

    def children(self) -> list[str]: ...

    def sizes(self) -> dict[str, int]:
        """Every key at or below this place, with its size in bytes."""

    def exists(self, key: str) -> bool: ...

    def read(self, key: str) -> bytes: ...

    def write(self, key: str, content: bytes) -> None:
        """A reader sees the old content or the new, never a part."""

    def write_file(self, key: str, path: Path) -> None:
        """`write`, without holding the file in memory."""

    def holds(self, key: str, path: Path) -> bool:
        """Whether the key exists and has this file's content."""

    def delete(self, keys: Iterable[str]) -> None: ...

    def erase(self) -> None:
        """Removes this place with all below it, and this machine's cached copies of that."""

    def cached(self, key: str, again: bool = False) -> Path:
        """A file on this machine, fetched once however many processes ask.

        A copy that has changed since it was fetched is fetched anew, as is any with `again`.
        """

    def borrowed(self, key: str) -> AbstractContextManager[Path]:
        """A file on this machine that lasts for the block."""

    def check(self) -> None:
        """Raises InfraError unless a journal would be safe here."""

    def read_journal(self) -> bytes:
        """Whole lines only. Safe beside a writer, and empty where there is no journal.

        Raises JournalDamaged if one of its files is known to be missing.
        """

    def claim_journal(self, damaged_too: bool = False) -> AbstractContextManager[JournalWriter]:
        """Raises StudyBusy while another live process holds the claim.

        Raises JournalDamaged as `read_journal` does, unless `damaged_too`.
        """

    def is_claimed(self) -> bool: ...


def is_s3(location: str) -> bool:
    return location.lower().startswith("s3://")
