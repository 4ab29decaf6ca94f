"""A driver's claim on a study in S3: an object that it rewrites for as long as it lives."""

import contextlib
import email.utils
import logging
import threading
import time
import uuid
from typing import TYPE_CHECKING

from infra import stopping
from infra.errors import InfraError, StudyBusy
from infra.storage.s3_client import ConditionFailed

if TYPE_CHECKING:
    from infra.storage.s3 import S3Storage

logger = logging.getLogger(__name__)

KEY = "driver.lease"
BEAT_SECONDS, SILENCE_SECONDS = 2.0, 15.0


class Lease:
    def __init__(self, storage: "S3Storage") -> None:
        self.storage, self.owner = storage, uuid.uuid4().hex
        self.impatient = type(storage)(storage.uri, patience_seconds=0)
        self.released = threading.Event()
        self.heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> None:
        """Watches a claim that is there for a heartbeat, so no two clocks need agree."""
        busy = StudyBusy(f"another driver is running the study in {self.storage.uri}")
        seen = self._version()
        if seen:
            logger.info("The study is claimed; listening %.0f s for its driver", SILENCE_SECONDS)
        deadline = time.monotonic() + SILENCE_SECONDS
        while seen and time.monotonic() < deadline:
            stopping.sleep(BEAT_SECONDS / 4)
            now = self._version()
            if now and now != seen:
                raise busy
            seen = now
        try:
            condition = {"IfMatch": seen} if seen else {"IfNoneMatch": "*"}
            self.storage.put(KEY, self._pulse(), **condition)
        except ConditionFailed:
            if not self._own_version():
                raise busy from None
        self.heart.start()

    def __exit__(self, *_error: object) -> None:
        self.released.set()
        self.heart.join(1)
        with contextlib.suppress(InfraError, FileNotFoundError):
            if self._own_version():
                self.impatient.delete([KEY])

    def _beat(self) -> None:
        while not self.released.wait(BEAT_SECONDS):
            with contextlib.suppress(InfraError, ConditionFailed, FileNotFoundError):
                if version := self._own_version():
                    self.impatient.put(KEY, self._pulse(), IfMatch=version)

    def _pulse(self) -> bytes:
        return f"{self.owner} {time.time_ns()}".encode()

    def _own_version(self) -> str | None:
        content, response = self.impatient.get(KEY)
        return response["ETag"] if content.startswith(self.owner.encode()) else None

    def _version(self) -> str | None:
        try:
            return self.storage.head(KEY)["ETag"]
        except FileNotFoundError:
            return None


def looks_held(storage: "S3Storage") -> bool:
    """A quick answer for display, by the server's own clock."""
    try:
        head = storage.head(KEY)
    except FileNotFoundError:
        return False
    now = email.utils.parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
    return bool((now - head["LastModified"]).total_seconds() < SILENCE_SECONDS)
