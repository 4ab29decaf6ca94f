"""Starts Ray on loopback or attaches to a cluster, and lists its nodes."""

import contextlib
import logging
import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private import node as ray_node
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from infra import stopping
from infra.environment import RAY_ON_LOOPBACK, default_variables, is_embedded, is_ray_job, log_level
from infra.errors import InfraError, one_line

STORE_BYTES = 100 * 2**20  # Only reports pass through Ray's object store.
CONNECT_SECONDS = 30
LEAST_FREE_BYTES = 32 * 2**20
# A socket's path holds 103 bytes on macOS and 107 on Linux, and Ray adds up to 68.
LONGEST_TEMPORARY_FOLDER = 35
QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}

Bundle = dict[str, float]
"""Amounts of Ray's resources, such as CPU and GPU."""


@dataclass(frozen=True)
class Node:
    id: str
    hostname: str
    resources: Bundle


@contextlib.contextmanager
def connected() -> Iterator[bool]:
    """Uses the caller's Ray, attaches to RAY_ADDRESS, or starts its own and then yields True."""
    if ray.is_initialized():
        yield False
        return
    with contextlib.ExitStack() as undo:
        undo.enter_context(default_variables({}))
        undo.enter_context(log_level("ray", logging.ERROR))
        # Ray prints the news of dead nodes, which must not get into the output of --json.
        undo.enter_context(contextlib.redirect_stdout(sys.stderr))
        with stopping.starting_ray():
            _start(undo) if is_embedded() else _attach(undo)
        yield is_embedded()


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
    with mock.patch.object(ray_node.Node, "start_api_server"):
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
        if head := re.fullmatch(r"([\w.-]+):(\d+)", os.environ["RAY_ADDRESS"]):
            # Ray would try a wrong address for ten minutes, in silence.
            socket.create_connection((head[1], int(head[2])), CONNECT_SECONDS).close()
        ray.init(**QUIET)
    except (OSError, ray.exceptions.AuthenticationError) as error:
        raise InfraError(f"cannot reach Ray at RAY_ADDRESS: {one_line(error)}") from error
    if is_ray_job():  # Nodes that share a disk each unpack the job's folder anew, under us.
        undo.callback(_return_to, Path.cwd())
        os.chdir(Path.home())


def _return_to(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.chdir(folder)


def live_nodes() -> list[Node]:
    return [
        Node(node["NodeID"], node["NodeManagerHostname"], node["Resources"])
        for node in ray.nodes()
        if node["Alive"]
    ]
