"""`hpo enqueue` and `hpo stop` leave a file in the storage, and the driver acts on it."""

import contextlib
import dataclasses
import json
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from infra.errors import InfraError
from infra.storage import Storage, open_storage

logger = logging.getLogger(__name__)

FOLDER = "requests"
SECONDS_BETWEEN_LOOKS = 2.0


@dataclass(frozen=True)
class Request:
    """Either a configuration to train, with the fields that were typed, or a trial to stop."""

    config: dict[str, Any] | None = None
    typed: tuple[str, ...] = ()
    stop: int | None = None
    name: str = dataclasses.field(default_factory=lambda: f"{time.time_ns()}-{uuid.uuid4().hex}")


def send(study: Storage, request: Request) -> None:
    study.child(FOLDER).write(f"{request.name}.json", json.dumps(vars(request)).encode())


class Requests:
    """A file goes only once the ledger holds its effect, which a second delivery cannot repeat."""

    def __init__(self, study: Storage) -> None:
        self.folder = open_storage(study.uri).child(FOLDER)  # It waits out no outage.
        self.lock = threading.Lock()
        self.waiting: list[Request] = []
        self.seen: set[str] = set()
        self.settled: set[str] = set()

    def pending(self) -> list[Request]:
        """Oldest first, as of the last look."""
        return [request for request in self.waiting if request.name not in self.settled]

    def settle(self, request: Request) -> None:
        self.settled.add(request.name)

    def look(self) -> None:
        with self.lock, contextlib.suppress(InfraError, OSError):
            keys = [key for key in sorted(self.folder.sizes()) if key.endswith(".json")]
            self.folder.delete([key for key in keys if key.removesuffix(".json") in self.settled])
            for key in keys:
                if key not in self.seen:
                    self.waiting = [*self.pending(), *self._read(key)]
                    self.seen.add(key)

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        closed = threading.Event()

        def watch() -> None:
            while not closed.wait(SECONDS_BETWEEN_LOOKS):
                self.look()

        self.look()
        threading.Thread(target=watch, name="requests", daemon=True).start()
        try:
            yield
        finally:
            closed.set()
        self.look()

    def _read(self, key: str) -> list[Request]:
        with contextlib.suppress(ValueError, TypeError):
            request = Request(**json.loads(self.folder.read(key)))
            is_complete = isinstance(request.config, dict) != isinstance(request.stop, int)
            if is_complete and key == f"{request.name}.json":
                return [request]
        logger.warning("%s/%s is damaged; delete it and give it again", self.folder.uri, key)
        return []
