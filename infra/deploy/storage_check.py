"""A node gets trials only once it has shown that it sees what the driver writes."""

import contextlib
import os
import uuid
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from infra.deploy.cluster import Node
from infra.errors import InfraError, one_line
from infra.storage import Storage, open_storage

TRIES = 2


@dataclass(frozen=True)
class _Question:
    key: str
    answer: Any
    attempt: int


class StorageCheck:
    """It never waits for a node, so that one which is slow to start holds up no other's trials."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.passed: set[str] = set()
        self.asked: dict[str, _Question] = {}

    def passing(self, nodes: list[Node]) -> list[Node]:
        """Those that have passed so far. Raises where one has failed."""
        for node in nodes:
            if node.id in self.asked:
                self._read_answer(node)
            elif node.id not in self.passed:
                self._ask(node, attempt=1)
        return [node for node in nodes if node.id in self.passed]

    def close(self) -> None:
        with contextlib.suppress(InfraError):  # It must not hide the error that ends the study.
            open_storage(self.storage.uri).delete(question.key for question in self.asked.values())

    def _ask(self, node: Node, attempt: int) -> None:
        key = f"_probe-{uuid.uuid4().hex}"
        self.storage.write(key, b"")
        on_node = NodeAffinitySchedulingStrategy(node.id, soft=False)
        task = ray.remote(problem_with).options(num_cpus=0, scheduling_strategy=on_node)
        answer = task.remote(self.storage.uri, key, os.environ.get("AWS_ENDPOINT_URL"))
        self.asked[node.id] = _Question(key, answer, attempt)

    def _read_answer(self, node: Node) -> None:
        question = self.asked[node.id]
        if not ray.wait([question.answer], timeout=0)[0]:
            return
        self.storage.delete([self.asked.pop(node.id).key])
        try:
            problem = ray.get(question.answer)
        except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
            cause = one_line(str(error).strip().splitlines()[-1])
            problem = f"cannot run this project's code ({cause}); install the same release there"
        except ray.exceptions.RayError:  # A spot node may go at any time, and trials cope.
            problem = None
        if problem is None:
            self.passed.add(node.id)
        elif question.attempt < TRIES:  # The driver has just got through, so an outage is over.
            self._ask(node, question.attempt + 1)
        else:
            raise InfraError(f"the node {node.hostname} {problem}")


def problem_with(uri: str, key: str, endpoint: str | None) -> str | None:
    if endpoint:
        os.environ.setdefault("AWS_ENDPOINT_URL", endpoint)
    try:
        if open_storage(uri).exists(key):
            return None
    except (InfraError, OSError) as error:
        return f"cannot use the storage: {error}"
    return f"does not see {uri}; pass --storage s3://bucket/prefix or a folder that all nodes share"
