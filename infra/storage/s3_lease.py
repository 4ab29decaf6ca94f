"""A driver's claim on a study in S3: an object that it rewrites for as long as it lives."""

import contextlib
import email.utils
import logging
import threading
import time
import uuid

from infra import stopping
from infra.errors import InfraError, StudyBusy
from infra.storage.s3_client import ConditionFailed
from infra.storage.s3_conditions import Conditions
from infra.storage.s3_objects import S3Objects

logger = logging.getLogger(__name__)

KEY = "driver.lease"
BEAT_SECONDS, SILENCE_SECONDS = 2.0, 15.0


class Lease:
    def __init__(self, objects: S3Objects, conditions: Conditions) -> None:
        self.objects, self.conditions, self.owner = objects, conditions, uuid.uuid4().hex
        self.impatient = S3Objects(objects.uri, patience_seconds=0)
        self.released = threading.Event()
        self.heart = threading.Thread(target=self._beat, daemon=True)
        self.renewed_at = 0.0

    def __enter__(self) -> Lease:
        """Watches a claim that is there for a heartbeat, so no two clocks need agree."""
        busy = StudyBusy(f"another driver is running the study in {self.objects.uri}")
        seen = self.objects.version(KEY)
        if seen:
            logger.info("The study is claimed; listening %.0f s for its driver", SILENCE_SECONDS)
        deadline = time.monotonic() + SILENCE_SECONDS
        while seen and time.monotonic() < deadline:
            stopping.sleep(BEAT_SECONDS / 4)
            now = self.objects.version(KEY)
            if now and now != seen:
                raise busy
            seen = now
        try:
            self._renew(self.objects, seen)
        except ConditionFailed, FileNotFoundError:
            if not self._own_version(self.objects):
                raise busy from None
        self.heart.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.released.set()
        self.heart.join(1)
        with contextlib.suppress(InfraError):
            if self._own_version(self.impatient):
                self.impatient.delete([KEY])

    def confirm(self) -> None:
        """After a silence the study may have been deleted, and its fences with it."""
        silent = abs(time.time() - self.renewed_at) > SILENCE_SECONDS / 2  # Counts a suspend too.
        if silent and not self._own_version(self.objects):
            raise StudyBusy(f"the study in {self.objects.uri} has been taken over or deleted")

    def _beat(self) -> None:
        while not self.released.wait(BEAT_SECONDS):
            with contextlib.suppress(InfraError, ConditionFailed, FileNotFoundError):
                if version := self._own_version(self.impatient):
                    self._renew(self.impatient, version)

    def _renew(self, objects: S3Objects, version: str | None) -> None:
        now = time.time()
        objects.put(KEY, f"{self.owner} {now}".encode(), **self.conditions.unchanged(version))
        self.renewed_at = now

    def _own_version(self, objects: S3Objects) -> str | None:
        try:
            content, response = objects.get(KEY)
        except FileNotFoundError:
            return None
        return response["ETag"] if content.startswith(self.owner.encode()) else None


def looks_held(objects: S3Objects) -> bool:
    """A quick answer for display, by the server's own clock."""
    try:
        head = objects.head(KEY)
    except FileNotFoundError:
        return False
    now = email.utils.parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
    return bool((now - head["LastModified"]).total_seconds() < SILENCE_SECONDS)
