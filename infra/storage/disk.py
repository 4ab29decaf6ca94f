"""Writing files on this machine: whole or not at all, with a full disk told in one line."""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from infra.errors import StorageUnavailable

CHUNK_BYTES = 2**20


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hecyclegan-hpo")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageUnavailable(f"cannot write {path}: {error.strerror or error}") from error


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    with writing(folder):
        if folder.is_dir():
            shutil.rmtree(folder.resolve())
        folder.unlink(missing_ok=True)  # It may have been a link to another disk.


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
