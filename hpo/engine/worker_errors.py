"""Turns what Tune knows of a worker's end into what the director needs."""

import contextlib
import logging
import re
from typing import Any
from unittest import mock

from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayError, RayTaskError

from hpo.search.director import Director
from infra.errors import one_line
from trainables.messages import Setback

logger = logging.getLogger(__name__)

KILLED_FOR_MEMORY = "killed due to the node running low on memory"
DID_NOT_START = "error raised in its creation task"
RAISED = re.compile(r"ray::\w+\.\w+\(\)")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def report_error(director: Director, number: int, error: str) -> None:
    error = COLOUR.sub("", error.strip())
    last_line = one_line(error.splitlines()[-1])
    if KILLED_FOR_MEMORY in error:
        reason = "its node ran low on memory, and Ray ended its worker"
        director.on_report(number, Setback("out_of_memory", reason))
    elif DID_NOT_START in error:  # Before any training, so the configuration is not to blame.
        reason = f"its worker did not start: {last_line}"
        logger.warning("Trial %d: %s", number, reason)
        director.on_failure(number, reason, worker_lost=True)
    elif RAISED.search(error):
        logger.warning("Trial %d raised an error:\n%s", number, error)
        director.on_failure(number, last_line, worker_lost=False)
    else:
        logger.warning("Trial %d lost its worker", number)
        director.on_failure(number, "its worker was lost", worker_lost=True)


def kills_end_one_trial() -> contextlib.AbstractContextManager[Any]:
    """Tune expects two types of error from a worker, and any other ends the whole Tuner.

    A kill by Ray's memory monitor is of a third, so it is passed on as the worker's death.
    """
    on_failure = RayActorManager._actor_task_failed

    def as_death(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        is_expected = isinstance(exception, RayActorError | RayTaskError)
        if isinstance(exception, RayError) and not is_expected:
            exception = RayActorError(error_msg=str(exception))
        on_failure(manager, tracked_actor_task, exception)

    return mock.patch.object(RayActorManager, "_actor_task_failed", as_death)
