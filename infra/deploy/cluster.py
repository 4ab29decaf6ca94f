"""Starts Ray on loopback or attaches to a cluster, and says what trials would fit on it."""

import contextlib
import logging
import math
import os
import secrets
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._private.state import state as ray_state
from ray._raylet import AuthenticationTokenLoader
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from infra import stopping
from infra.environment import RAY_ON_LOOPBACK, default_variables, is_embedded, is_ray_job, log_level
from infra.errors import InfraError, one_line
from infra.storage import Storage, open_storage

STORE_BYTES = 100 * 2**20  # Only reports pass through Ray's object store.
LEAST_FREE_BYTES = 32 * 2**20
# A socket's path holds 103 bytes on macOS and 107 on Linux, and Ray adds up to 68.
LONGEST_TEMPORARY_FOLDER = 35
QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
MOST_AUTOSCALED_NODES = 16
CHECK_SECONDS = 120
WORKER_BYTES = 1.25 * 2**30  # PyTorch, Inception and a small model.

Resources = dict[str, float]


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Uses the caller's Ray, or attaches to RAY_ADDRESS, or starts one, and leaves no trace."""
    if ray.is_initialized():
        yield
        return
    with contextlib.ExitStack() as undo:
        undo.enter_context(default_variables({}))
        undo.enter_context(log_level("ray", logging.ERROR))
        with stopping.starting_ray():
            _start(undo) if is_embedded() else _attach(undo)
        yield


def _start(undo: contextlib.ExitStack) -> None:
    if "RAY_AUTH_TOKEN_PATH" not in os.environ and not (Path.home() / ".ray/auth_token").exists():
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())  # Or Ray stores one in ~/.ray.
        undo.callback(AuthenticationTokenLoader.instance().reset_cache)
    os.environ.update(RAY_ON_LOOPBACK)
    # That is for its processes. This one read the variable on import, perhaps the caller's import.
    undo.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
    folder = _temporary_folder(undo)
    undo.callback(ray.shutdown)
    # Even with the dashboard and statistics off, its process asks the cloud metadata addresses
    # where it runs and posts a report. Ray has no switch for that, and nothing here needs it.
    with mock.patch.object(Node, "start_api_server"):
        try:
            ray.init("local", include_dashboard=False, object_store_memory=STORE_BYTES, **QUIET)
        except Exception as error:  # Ray's own are of no particular type.
            raise InfraError(f"Ray did not start in {folder}/ray: {one_line(error)}") from error


def _temporary_folder(undo: contextlib.ExitStack) -> Path:
    """Ray keeps its sockets and logs there. On a full disk it would hang, and then not say why."""
    folder = Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp").absolute()
    is_too_long = len(bytes(folder)) > LONGEST_TEMPORARY_FOLDER
    if is_too_long:
        folder = Path("/tmp")
    if folder.exists() and shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise InfraError(
            f"the disk under {folder} is full, and Ray needs {LEAST_FREE_BYTES // 2**20} MiB "
            "there; free some, or set RAY_TMPDIR to a short path on another disk"
        )
    if is_too_long:
        own = tempfile.TemporaryDirectory(prefix="hpo-", dir=folder, ignore_cleanup_errors=True)
        folder = Path(undo.enter_context(own))
    os.environ["RAY_TMPDIR"] = str(folder)
    return folder


def _attach(undo: contextlib.ExitStack) -> None:
    undo.callback(ray.shutdown)
    try:
        ray.init(**QUIET)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise InfraError(f"cannot reach Ray at RAY_ADDRESS: {one_line(error)}") from error
    if is_ray_job():  # Nodes that share a disk each unpack the job's folder anew, under us.
        undo.callback(_return_to, Path.cwd())
        os.chdir(Path.home())


def _return_to(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.chdir(folder)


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
