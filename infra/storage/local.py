"""Storage in a folder."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from infra.errors import JournalDamaged, StudyBusy
from infra.storage.disk import CHUNK_BYTES, remove_folder, sha256, write_chunks, writing
from infra.storage.journal import JOURNAL, PARTS, StoredJournal, assemble, part_name, part_sizes

LOCK = "driver.lock"


def write_atomically(path: Path, content: bytes) -> None:
    write_chunks(path, [content])


class LocalJournal:
    def __init__(self, folder: Path, stored: StoredJournal) -> None:
        self.path, self.parts = folder / JOURNAL, folder / PARTS
        self.content, self.damage, self.length = stored.content, stored.damage, len(stored.content)
        if self.parts.exists() and not self.damage:  # The study was copied from S3.
            self.replace(self.content)

    def append(self, lines: bytes) -> None:
        StoredJournal(self.content, self.damage).undamaged()
        with writing(self.path), self.path.open("ab") as file:
            if file.tell() < self.length:
                raise JournalDamaged(f"{self.path} was cut short or removed while the study ran")
            file.truncate(self.length)  # Drops what a crash or a full disk left half written.
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
        self.length += len(lines)

    def replace(self, content: bytes) -> None:
        write_atomically(self.path, content)
        self.content, self.damage, self.length = content, None, len(content)
        remove_folder(self.parts)


class LocalStorage:
    def __init__(self, folder: Path) -> None:
        self.folder, self.uri = folder, str(folder)

    def child(self, name: str) -> LocalStorage:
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

    def write_file(self, key: str, path: Path) -> None:
        with path.open("rb") as file:
            write_chunks(self.folder / key, iter(lambda: file.read(CHUNK_BYTES), b""))

    def holds(self, key: str, path: Path) -> bool:
        return self.exists(key) and sha256(self.folder / key) == sha256(path)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.folder / key).unlink(missing_ok=True)

    def erase(self) -> None:
        remove_folder(self.folder)

    def cached(self, key: str, again: bool = False) -> Path:
        return (self.folder / key).resolve(strict=True)

    def borrowed(self, key: str) -> contextlib.nullcontext[Path]:
        return contextlib.nullcontext(self.cached(key))

    def check(self) -> None:
        """Any folder will do."""

    def read_journal(self) -> bytes:
        return self._stored_journal().undamaged()

    @contextlib.contextmanager
    def claim_journal(self, damaged_too: bool = False) -> Iterator[LocalJournal]:
        # The system frees the lock when its holder dies. The wait outlasts `is_claimed`.
        lock = filelock.FileLock(self.folder / LOCK, timeout=0.5)
        with contextlib.ExitStack() as held:
            with writing(self.folder):
                try:
                    held.enter_context(lock)
                except filelock.Timeout:
                    raise StudyBusy(f"another driver is running the study in {self.uri}") from None
            self.delete(path.name for path in self.folder.glob(".*.partial"))  # Left by a crash.
            stored = self._stored_journal()
            if not damaged_too:
                stored.undamaged()
            yield LocalJournal(self.folder, stored)

    def is_claimed(self) -> bool:
        if not self.exists(LOCK):
            return False
        try:
            with filelock.FileLock(self.folder / LOCK, timeout=0):
                return False
        except OSError:  # Held, or not ours to test.
            return True

    def _stored_journal(self) -> StoredJournal:
        folder = self.child(PARTS)
        parts = {number: folder.read(part_name(number)) for number in part_sizes(folder.sizes())}
        return assemble(self.uri, self.read(JOURNAL) if self.exists(JOURNAL) else None, None, parts)
