"""A checksum beside a file whose format has none, and whose damage would go unnoticed."""

import re
from pathlib import Path

from infra.errors import StorageUnavailable
from infra.storage.disk import sha256
from infra.storage.interface import Storage

SUFFIX = ".sha256"


class WrongChecksum(StorageUnavailable):
    pass


def note_checksum(storage: Storage, key: str, checksum: str) -> None:
    if noted_checksum(storage, key) != checksum:
        storage.write(key + SUFFIX, checksum.encode())


def noted_checksum(storage: Storage, key: str) -> str | None:
    try:
        checksum = storage.read(key + SUFFIX).decode(errors="replace")
    except FileNotFoundError:
        return None
    return checksum if re.fullmatch("[0-9a-f]{64}", checksum) else None


def checked_copy(storage: Storage, key: str) -> Path:
    """`storage.cached`, unless the file differs from a checksum that was noted for it."""
    path = storage.cached(key)
    if (checksum := noted_checksum(storage, key)) and checksum != sha256(path):
        raise WrongChecksum(f"{storage.uri}/{key} is damaged; the next start writes it again")
    return path
