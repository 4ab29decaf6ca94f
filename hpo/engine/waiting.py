"""The time in which nothing can run for want of a node."""

import logging
import time

from hpo.engine.progress import duration
from infra.errors import InfraError, one_line

logger = logging.getLogger(__name__)

REMINDER_SECONDS = 60


class NoNode(InfraError):
    """No node can run a trial. Nothing is lost, so the same command resumes."""


class Wait:
    """Says once a minute what is missing, and gives up after `resources.wait_minutes`."""

    def __init__(self, need: object, minutes: float) -> None:
        self.node, self.minutes = f"a node with {need} free", minutes
        self.next_reminder = time.monotonic()
        self.deadline = time.monotonic() + 60 * minutes

    def go_on(self, launch_failure: str = "") -> None:
        now = time.monotonic()
        why = f" (the autoscaler says: {one_line(launch_failure)})" if launch_failure else ""
        if now >= self.deadline:
            raise NoNode(
                f"waited {self.minutes:g} minutes in vain for {self.node}{why}; see `ray status`, "
                "or raise resources.wait_minutes. The same command resumes"
            )
        if now >= self.next_reminder:
            self.next_reminder = now + REMINDER_SECONDS
            left = duration(self.deadline - now)
            logger.info("Waiting for %s%s; giving up in %s", self.node, why, left)
