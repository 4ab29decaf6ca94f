"""One interface to a folder on disk or a prefix on S3. Keys are relative, with slashes."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from infra.errors import InfraError

JOURNAL = "ledger.jsonl"


class JournalWriter(Protocol):
    content: bytes
    """The whole lines that the journal held when it was claimed."""

    def append(self, lines: bytes) -> None:
        """Returns once the lines would survive the loss of this process and machine."""


class Storage(Protocol):
    """A missing key raises FileNotFoundError, and an outage StorageUnavailable."""

    uri: str

    def child(self, name: str) -> "Storage": ...

    def children(self) -> list[str]: ...

    def sizes(self) -> dict[str, int]:
        """Every key at or below this place, with its size in bytes."""

    def exists(self, key: str) -> bool: ...

    def read(self, key: str) -> bytes: ...

    def write(self, key: str, content: bytes) -> None:
        """A reader sees the old content or the new, never a part."""

    def delete(self, keys: Iterable[str]) -> None: ...

    def cached(self, key: str) -> Path:
        """A file on this machine, fetched once however many processes ask."""

    def borrowed(self, key: str) -> AbstractContextManager[Path]:
        """A file on this machine that lasts for the block."""

    def read_journal(self) -> bytes:
        """Whole lines only. Safe beside a writer, and empty where there is no journal."""

    def claim_journal(self) -> AbstractContextManager[JournalWriter]:
        """Raises StudyBusy while another live process holds the claim."""

    def is_claimed(self) -> bool: ...


def is_s3(location: str) -> bool:
    return location.lower().startswith("s3://")


def open_storage(location: str, patience_seconds: float = 0) -> Storage:
    """`patience_seconds` is how long each S3 request waits out an outage."""
    if is_s3(location):
        from infra.storage.s3 import S3Storage

        return S3Storage(location, patience_seconds)
    if "://" in location:
        raise InfraError(f"storage must be a folder or s3://bucket/prefix, not {location}")
    from infra.storage.local import LocalStorage

    return LocalStorage(Path(location).expanduser().resolve())


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hecyclegan-hpo")


def on_this_machine(location: str) -> str:
    """A path as it is, or a local copy of an S3 prefix or object."""
    if not is_s3(location):
        return location
    from infra.storage.s3 import S3Storage

    return str(S3Storage(location, patience_seconds=0).cached_tree())
