"""Runs functions on workers, under the same limits and demand as trials."""

from collections.abc import Callable, Generator
from typing import Any

import ray

from hpo.engine.capacity import Capacity
from infra import stopping
from infra.errors import InfraError, one_line
from model.errors import InputError

RETRIES = 5  # After a lost worker or node.


def run_tasks(
    function: Callable[..., Any], jobs: list[tuple[Any, ...]], capacity: Capacity
) -> Generator[Any]:
    placement = capacity.placement
    task = ray.remote(num_cpus=placement.cpus, num_gpus=placement.gpus, max_retries=RETRIES)
    start = task(function).remote
    answers: list[Any] = []
    running: list[Any] = []
    with capacity:
        for index in range(len(jobs)):
            while index == len(answers) or answers[index] in running:
                stopping.raise_if_requested()
                room = capacity.slots(len(running) + len(jobs) - len(answers)) - len(running)
                started = [start(*job) for job in jobs[len(answers) :][: max(0, room)]]
                answers += started
                if running := running + started:
                    _, running = ray.wait(running, timeout=0.5)
                else:
                    stopping.sleep(0.5)
            yield _result_of(answers[index])


def _result_of(answer: Any) -> Any:
    try:
        return ray.get(answer)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, InfraError | InputError):
            raise cause from None
        raise InfraError(f"a task on the cluster failed: {one_line(cause)}") from error
