"""Storage in a folder."""

import contextlib
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from infra.errors import StorageUnavailable, StudyBusy
from infra.storage import JOURNAL

LOCK = "driver.lock"


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageUnavailable(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class LocalJournal:
    def __init__(self, file: BinaryIO, content: bytes) -> None:
        self.file, self.content, self.length = file, content, len(content)

    def append(self, lines: bytes) -> None:
        with _writing(Path(self.file.name)):
            self.file.truncate(self.length)  # Drops what a crash or a full disk left half written.
            unwritten = memoryview(lines)
            while unwritten:
                unwritten = unwritten[self.file.write(unwritten) :]
            os.fsync(self.file.fileno())
        self.length += len(lines)


class LocalStorage:
    def __init__(self, folder: Path) -> None:
        self.folder, self.uri = folder, str(folder)

    def child(self, name: str) -> "LocalStorage":
        return LocalStorage(self.folder / name)

    def children(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("*") if path.is_dir())

    def sizes(self) -> dict[str, int]:
        sizes = {}
        for parent, _, names in os.walk(self.folder):
            for path in (Path(parent, name) for name in names):
                with contextlib.suppress(FileNotFoundError):  # A writer may rename it meanwhile.
                    sizes[path.relative_to(self.folder).as_posix()] = path.stat().st_size
        return sizes

    def exists(self, key: str) -> bool:
        return (self.folder / key).is_file()

    def read(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def write(self, key: str, content: bytes) -> None:
        write_atomically(self.folder / key, content)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.folder / key).unlink(missing_ok=True)

    def cached(self, key: str) -> Path:
        return (self.folder / key).resolve(strict=True)

    def borrowed(self, key: str) -> contextlib.nullcontext[Path]:
        return contextlib.nullcontext(self.cached(key))

    def read_journal(self) -> bytes:
        content = self.read(JOURNAL) if self.exists(JOURNAL) else b""
        return content[: content.rfind(b"\n") + 1]

    @contextlib.contextmanager
    def claim_journal(self) -> Iterator[LocalJournal]:
        # The system frees the lock when its holder dies. The wait outlasts `is_claimed`.
        lock = filelock.FileLock(self.folder / LOCK, timeout=0.5)
        with contextlib.ExitStack() as held:
            with _writing(self.folder):
                try:
                    held.enter_context(lock)
                except filelock.Timeout:
                    raise StudyBusy(f"another driver is running the study in {self.uri}") from None
                file = held.enter_context((self.folder / JOURNAL).open("ab", buffering=0))
            self.delete(path.name for path in self.folder.glob(".*.partial"))  # Left by a crash.
            yield LocalJournal(file, self.read_journal())

    def is_claimed(self) -> bool:
        if not self.exists(LOCK):
            return False
        try:
            with filelock.FileLock(self.folder / LOCK, timeout=0):
                return False
        except OSError:  # Held, or not ours to test.
            return True
