"""`hpo ui` and `hpo sync`: MLflow for studies that this process does not run."""

import contextlib
import logging
from pathlib import Path

import filelock

from hpo.record.study import Study, claimed, open_root, open_study
from hpo.results.catalogue import study_names, with_retrainings
from hpo.results.mlflow_links import read_links
from hpo.results.mlflow_mirror import Mirror
from infra import stopping
from infra.errors import InfraError, one_line
from infra.storage import is_s3
from infra.tracking import database, experiments, saved_view, server
from infra.tracking.location import embedded_tracking, explained, tracking_location
from model.errors import InputError

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_REFRESHES = 20


def sync_study(name: str, storage: str | Path) -> None:
    stored = open_study(name, storage)
    with claimed(stored.root, stored.name) as study:
        study.live = False
        location = tracking_location(study.root, study.config.tracking.uri)
        for part in with_retrainings(study):
            mirror = Mirror(part, location)
            try:
                with mirror.lock():
                    mirror.sync()
            except Exception as error:
                raise InfraError(f"cannot bring MLflow up to date: {explained(error)}") from error


def serve_ui(storage: str | Path, port: int) -> None:
    """Shows every study in the storage, also those that a cluster is running."""
    viewer = Viewer(storage, f"http://{server.HOST}:{port}")
    if not study_names(viewer.root):
        raise InputError(f"there are no studies in {viewer.root.uri}")
    server.check_port(port)
    logger.info("Starting MLflow")
    with contextlib.suppress(stopping.Stopped), stopping.stop_between_writes():
        database.prepare(viewer.location)
        with server.serving(viewer.location, port) as check_running:
            viewer.refresh()
            logger.info("MLflow is at %s; Ctrl-C ends it", viewer.address)
            while True:
                for _ in range(SECONDS_BETWEEN_REFRESHES):
                    check_running()
                    stopping.sleep(1)
                try:
                    viewer.refresh()
                except InfraError as error:
                    logger.warning("%s", error)


class Viewer:
    """Keeps the embedded store up to date, and says where each study is or why it is not."""

    def __init__(self, storage: str | Path, address: str) -> None:
        self.storage, self.address, self.root = storage, address, open_root(storage)
        self.location = embedded_tracking(self.root)
        self.shown: dict[str, object] = {}
        self.said: dict[str, str] = {}

    def refresh(self) -> None:
        for name in study_names(self.root):
            stopping.raise_if_requested()
            try:
                for study in with_retrainings(open_study(name, self.storage)):
                    self._show(study)
            except InputError as error:
                self._say(name, logging.WARNING, f"{name} is not shown: {one_line(error)}")
            except Exception as error:  # One study must not keep the others from being shown.
                self._say(name, logging.WARNING, f"{name} is not up to date: {one_line(error)}")
                self.shown.clear()
                database.prepare(self.location)

    def _show(self, study: Study) -> None:
        now = study.origin["id"], study.outcome, study.live, study.is_published
        if self.shown.get(study.name) == now:
            return
        # The links of a study that writes to another store must go on pointing there.
        is_here = read_links(study.root, study.name).get("tracking_uri") == self.location.uri
        mirror = Mirror(study, self.location, keeps_links=is_here and not is_s3(self.root.uri))
        # Where the lock is held, the study's own driver writes to this store.
        with contextlib.suppress(filelock.Timeout), mirror.lock().acquire(timeout=0):
            mirror.sync(database_is_checked=True)
            self.shown[study.name] = now
        if found := experiments.connect(self.location).get_experiment_by_name(study.name):
            link = f"{study.name}: {self.address}/{saved_view.link(found.experiment_id)}"
            self._say(study.name, logging.INFO, link)

    def _say(self, name: str, level: int, text: str) -> None:
        if self.said.get(f"{level} {name}") != text:
            self.said[f"{level} {name}"] = text
            logger.log(level, "%s", text)
