"""`hpo ui` and `hpo sync`: MLflow for studies that this process does not run."""

import contextlib
import logging
import os
import signal
from pathlib import Path

import filelock

from hpo.record.study import claimed, open_root, open_study
from hpo.results.mlflow_view import Mirror
from infra import stopping
from infra.errors import InfraError, one_line
from infra.tracking.location import embedded_tracking, start_ui, tracking_location
from infra.tracking.tracker import create_embedded_database
from model.errors import InputError

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_REFRESHES = 20


def sync_study(name: str, storage: str | Path) -> None:
    stored = open_study(name, storage)
    with claimed(stored.root, stored.name) as study:
        study.live = False
        mirror = Mirror(study, tracking_location(study.root, study.config.tracking.uri))
        try:
            with mirror.lock():
                mirror.sync()
        except Exception as error:
            raise InfraError(f"cannot bring MLflow up to date: {one_line(error)}") from error


def serve_ui(storage: str | Path, port: int) -> None:
    """Shows every study in the storage, also those that a cluster is running."""
    root = open_root(storage)
    if not root.children():
        raise InputError(f"there are no studies in {root.uri}")
    location = embedded_tracking(root)
    shown: dict[str, object] = {}

    def refresh() -> None:
        for name in root.children():
            with contextlib.suppress(
                InputError, filelock.Timeout
            ):  # No study, or its driver writes.
                study = open_study(name, storage)
                if shown.get(name) != (now := (study.outcome, study.live, study.is_published)):
                    mirror = Mirror(study, location, keeps_links=False)
                    with mirror.lock().acquire(timeout=0):
                        mirror.sync()
                    if name not in shown:
                        logger.info("%s: http://127.0.0.1:%d/%s", name, port, mirror.links["view"])
                    shown[name] = now

    create_embedded_database(location)
    refresh()
    server = start_ui(location, port)
    logger.info("MLflow is starting at http://127.0.0.1:%d; Ctrl-C ends it", port)
    try:
        with stopping.stop_between_writes():
            while server.poll() is None:
                for _ in range(SECONDS_BETWEEN_REFRESHES):
                    if server.poll() is None:
                        stopping.sleep(1)
                try:
                    refresh()
                except InfraError as error:
                    logger.warning("%s", error)
        raise InfraError(f"the MLflow server ended; is port {port} free? --port sets another")
    except stopping.Stopped:
        return
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
