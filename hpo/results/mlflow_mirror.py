"""Brings one MLflow store up to date with one study."""

import contextlib
import json
import logging
from typing import Any

import filelock

from hpo.record.study import MLFLOW_LINKS, Study
from hpo.results import mlflow_runs
from hpo.results.mlflow_links import read_links, run_ids
from hpo.results.mlflow_runs import PARENT
from hpo.results.publication import BEST, FOLDER, is_picture
from hpo.results.trained import onnx_graphs
from infra.storage import open_storage
from infra.storage.mlflow_s3 import mlflow_s3_settings
from infra.tracking import database, saved_view
from infra.tracking.location import TrackingLocation, writer_lock
from infra.tracking.tracker import Tracker
from model.errors import InputError
from trainables import files

logger = logging.getLogger(__name__)

PUBLISHED_TAG, BEST_HOLDER_TAG, WEIGHTS_TAG = "hpo.published", "hpo.holds_best", "hpo.model_weights"


class Mirror:
    def __init__(self, study: Study, location: TrackingLocation, keeps_links: bool = True) -> None:
        self.study, self.location, self.keeps_links = study, location, keeps_links
        self.storage = open_storage(study.storage.uri)  # It waits out no outage, and tries again.
        self.tracker: Tracker | None = None
        self.shown: dict[int, object] = {}
        self.links: dict[str, Any] = {}
        self.failed = self.interrupted = False

    def lock(self) -> filelock.FileLock:
        return writer_lock(self.location, self.study.name)

    def sync(self, database_is_checked: bool = False) -> None:
        try:
            if self.tracker is None:
                if not database_is_checked:
                    database.prepare(self.location)
                self.tracker = Tracker(self.location, self.study.name, self.study.origin["id"])
                self.shown.clear()
            with mlflow_s3_settings(self.location.artifact_root):
                self._sync(self.tracker)
        except BaseException:
            self.tracker = None
            raise

    def close_runs(self) -> None:
        """All that there is time for when the driver is stopped. A later sync does the rest."""
        with contextlib.suppress(Exception):
            if tracker := self.tracker:
                tracker.interrupt_running()

    def _sync(self, tracker: Tracker) -> None:
        study, live = self.study, self.study.live
        trials, tests, winner = study.trials, study.test_scores, mlflow_runs.winner_of(study)
        tracker.update(mlflow_runs.study_view(study, trials, self.failed))
        for key in tracker.runs.keys() - {PARENT, *(str(trial.number) for trial in trials)}:
            tracker.withdraw(key)
        for trial in trials:
            if self.interrupted:
                return
            test = tests.get(trial.number, {})
            is_winner = winner is not None and winner.number == trial.number
            last = trial.epochs[-1] if trial.epochs else None
            now = trial.state, last, live, len(test), is_winner
            if self.shown.get(trial.number) != now:
                folder = self.storage.child(files.trial_folder(trial.number))
                tracker.update(mlflow_runs.trial_view(study, trial, winner, test, folder), PARENT)
                self.shown[trial.number] = now
        tracker.save_view(mlflow_runs.leaderboard_view(study, trials))
        self._keep_links(tracker)
        if study.is_published and not tracker.runs[PARENT].deleted:
            self._log_results(tracker)

    def _keep_links(self, tracker: Tracker) -> None:
        links = {
            "view": saved_view.link(tracker.experiment_id),
            "tracking_uri": self.location.shown_uri,
            "experiment": tracker.experiment,
            "runs": {key: run.run_id for key, run in tracker.runs.items()},
        }
        if self.keeps_links and links != self.links:
            known = run_ids(read_links(open_storage(self.study.root.uri), self.study.name))
            stored = links | {"earlier_runs": sorted(known - run_ids(links))}
            self.storage.write(MLFLOW_LINKS, json.dumps(stored).encode())
        self.links = links

    def _log_results(self, tracker: Tracker) -> None:
        study, best, tags = self.study, self.study.best, tracker.runs[PARENT].tags
        assert best
        key, results = str(best.number), self.storage.child(FOLDER)
        winner = tracker.runs[key]
        if (tags.get(PUBLISHED_TAG), tags.get(BEST_HOLDER_TAG)) == (study.outcome, winner.run_id):
            return
        found = {name: results.read(name) for name in results.sizes() if name[0] != "."}
        tracker.remove_files(PARENT, lambda name: is_picture(name) and name not in found)
        tracker.log_files(PARENT, found)
        if faces := found.get("winner.png") or found.get("faces.png"):
            with contextlib.suppress(OSError):  # A damaged picture must not hold up the model.
                tracker.replace_picture(PARENT, faces)
        for other, run in tracker.runs.items():
            if run.run_id == tags.get(BEST_HOLDER_TAG):
                tracker.remove_files(other, lambda name: name == BEST)
        if BEST in found and not winner.deleted:
            tracker.log_files(key, {BEST: found[BEST]})
        weights = f"{key} {best.best_epoch and best.best_epoch.time}"
        is_logged = tags.get("model_trial") == key and tags.get(WEIGHTS_TAG, weights) == weights
        if study.config.tracking.log_model and not is_logged:
            name = study.config.direction.replace("-", "_")
            try:
                graph = onnx_graphs(study, best)[name]
            except InputError as error:
                logger.warning("MLflow lacks the model of %s: %s", study.name, error)
                return
            uri = tracker.log_image_model(PARENT, name, graph)
            tracker.set_tags(PARENT, {"model_uri": uri, "model_trial": key, WEIGHTS_TAG: weights})
        tracker.set_tags(PARENT, {PUBLISHED_TAG: study.outcome, BEST_HOLDER_TAG: winner.run_id})
