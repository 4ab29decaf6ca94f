"""Starts Ray on loopback or attaches to a cluster, and says what trials would fit on it."""

import contextlib
import logging
import math
import os
import secrets
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private.node import Node
from ray._private.state import state as ray_state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from infra import stopping
from infra.environment import is_embedded, is_ray_job
from infra.errors import InfraError, one_line
from infra.storage import Storage, open_storage

OBJECT_STORE_BYTES = 100 * 2**20  # Only reports pass through it.
MOST_AUTOSCALED_NODES = 16
CHECK_SECONDS = 120
WORKER_BYTES = 1.25 * 2**30  # PyTorch, Inception and a small model.

Resources = dict[str, float]


@contextlib.contextmanager
def connected() -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    folder = Path.cwd()
    try:
        _start() if is_embedded() else _attach()
        if is_ray_job():  # Nodes that share a disk each unpack the job's folder anew, under us.
            os.chdir(Path.home())
        yield
    finally:
        ray.shutdown()
        with contextlib.suppress(FileNotFoundError):
            os.chdir(folder)


def _start() -> None:
    if "RAY_AUTH_TOKEN_PATH" not in os.environ and not (Path.home() / ".ray/auth_token").exists():
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())  # Or Ray stores one in ~/.ray.
    # Even with the dashboard and statistics off, its process asks the cloud metadata addresses
    # where it runs and posts a report. Ray has no switch for that, and nothing here needs it.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            "local",
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def _attach() -> None:
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise InfraError(f"cannot reach Ray at RAY_ADDRESS: {one_line(error)}") from error


def node_resources() -> list[Resources]:
    """The nodes that the autoscaler may run or, without one, those alive."""
    config = None if is_embedded() else ray_state.get_cluster_config()
    if config is None or not config.node_group_configs:
        return [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [
        dict(group.resources)
        for group in config.node_group_configs
        for _ in range(group.max_count if group.max_count >= 0 else MOST_AUTOSCALED_NODES)
    ]


def trials_that_fit(node: Resources, cpus: float, gpus: float) -> int:
    by_cpu = math.floor(node.get("CPU", 0) / cpus)
    if "memory" in node:  # A laptop may have more cores than it has memory for.
        by_cpu = min(by_cpu, max(1, int(node["memory"] // WORKER_BYTES)))
    # Fractions do not span cards.
    return min(by_cpu, int(node.get("GPU", 0)) * math.floor(1 / gpus)) if gpus else by_cpu


def check_storage_from_nodes(storage: Storage, cpus: float, gpus: float) -> None:
    """Each live node that could run a trial must see what the driver writes."""
    key = f"_probe-{uuid.uuid4().hex}"
    storage.write(key, b"")
    try:
        nodes = [
            n for n in ray.nodes() if n["Alive"] and trials_that_fit(n["Resources"], cpus, gpus)
        ]
        probe, endpoint = ray.remote(_probe), os.environ.get("AWS_ENDPOINT_URL")
        answers = [
            probe.options(
                num_cpus=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False),
            ).remote(storage.uri, key, endpoint)
            for node in nodes
        ]
        for node, answer in zip(nodes, answers, strict=True):
            # A spot node may go at any time, and Tune copes with that.
            with contextlib.suppress(ray.exceptions.RayError):
                if problem := ray.get(answer, timeout=CHECK_SECONDS):
                    raise InfraError(f"the node {node['NodeManagerHostname']} {problem}")
    finally:
        storage.delete([key])


def _probe(uri: str, key: str, endpoint: str | None) -> str | None:
    if endpoint:
        os.environ.setdefault("AWS_ENDPOINT_URL", endpoint)
    try:
        if open_storage(uri).exists(key):
            return None
    except InfraError as error:
        return f"cannot use the storage: {error}"
    return f"does not see {uri}; pass --storage s3://bucket/prefix or a folder that all nodes share"


def wait_for(answer: Any) -> Any:
    """`ray.get`, which Ctrl-C and SIGTERM can end."""
    while not ray.wait([answer], timeout=0.2)[0]:
        stopping.raise_if_requested()
    try:
        return ray.get(answer)
    except ray.exceptions.RayError as error:
        raise InfraError(
            f"a task on the cluster failed: {one_line(getattr(error, 'cause', error))}"
        ) from error
