"""Writes files while training goes on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from infra.storage import Storage


@dataclass
class _Waiting:
    folder: Storage
    name: str
    encode: Callable[[], bytes]
    stored: Future[bool]


class BackgroundWriter:
    """Holds two files at most: one being written, and the newest of those that came meanwhile."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "writer")
        self._lock = threading.Lock()
        self._waiting: _Waiting | None = None
        self._busy = False
        self._last: Future[bool] | None = None
        self._error: Exception | None = None

    def submit(self, folder: Storage, name: str, encode: Callable[[], bytes]) -> Future[bool]:
        """Resolves to False if a later file took this one's place."""
        stored: Future[bool] = Future()
        with self._lock:
            file, self._last = _Waiting(folder, name, encode, stored), stored
            if not self._busy:
                self._busy = True
                self._thread.submit(self._write_from, [file])
                return stored
            if self._waiting:
                self._waiting.stored.set_result(False)
            self._waiting = file
        return stored

    @property
    def is_idle(self) -> bool:
        return self._last is None or self._last.done()

    def wait(self) -> None:
        if self._last:
            wait([self._last])

    def raise_if_failed(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def _write_from(self, first: list[_Waiting]) -> None:
        file: _Waiting | None = first.pop()  # The executor would hold an argument to the end.
        while file:
            try:
                file.folder.write(file.name, file.encode())
            except Exception as error:
                self._error = error
                file.stored.set_exception(error)
            else:
                file.stored.set_result(True)
            with self._lock:
                file, self._waiting = self._waiting, None
                self._busy = file is not None
