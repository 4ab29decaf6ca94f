"""MLflow as a view of the ledger, written from a thread so that training never waits for it."""

import contextlib
import functools
import json
import logging
import threading
from collections.abc import Iterator
from typing import Any

import filelock

from hpo.record.study import MLFLOW_LINKS, Study
from hpo.record.trial import Trial
from infra.errors import one_line, redact
from infra.storage import Storage, open_storage
from infra.tracking import saved_view
from infra.tracking.location import TrackingLocation, tracking_location
from infra.tracking.run_view import RunView, Step
from infra.tracking.tracker import Tracker, create_embedded_database
from model.text import printable
from trainables import files
from trainables.objectives import as_loss

logger = logging.getLogger(__name__)

PARENT, PUBLISHED_TAG = "study", "hpo.published"
SECONDS_BETWEEN_SYNCS = 3.0
# `ray job stop` allows three seconds.
SECONDS_TO_FINISH, SECONDS_TO_FINISH_WHEN_STOPPED = 900.0, 2.0

_STATUSES = {
    "running": "RUNNING",
    "paused": "SCHEDULED",
    "completed": "FINISHED",
    "pruned": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}


def run_name(trial: Trial) -> str:
    return f"{trial.number:03} {printable(trial.label)}".rstrip()


def trial_view(trial: Trial, test: dict[str, Any], folder: Storage, live: bool) -> RunView:
    # MLflow sorts parameters as text, so the searched ones are metrics as well.
    numbers = {k: v for k, v in trial.params.items() if isinstance(v, int | float)}
    steps = [Step(0, trial.started, {f"param/{k}": float(v) for k, v in numbers.items()})]
    best = None
    for epoch in trial.epochs:
        metrics = {f"loss/{name}": value for name, value in epoch.losses.items()}
        metrics |= {"epochs_trained": epoch.number, **epoch.scores}
        if epoch.scores:
            so_far = (score for score in (best, epoch.scores[trial.objective]) if score is not None)
            best = min(so_far, key=functools.partial(as_loss, trial.objective))
            metrics[f"best_{trial.objective}"] = best
        image = functools.partial(folder.read, files.samples(epoch.number))
        steps.append(Step(epoch.number, epoch.time, metrics, image if epoch.has_samples else None))
    status = "KILLED" if trial.state == "paused" and not live else _STATUSES[trial.state]
    tags = {"trial": str(trial.number), "state": trial.state, "reason": trial.reason}
    results = {f"test/{name}": [value] for name, value in test.items() if isinstance(value, float)}
    results |= {f"test/cmc/{way}": curve for way, curve in test.get("match_curves", {}).items()}
    if trial.finished and trial.best_epoch:
        results |= {f"cmc/{way}": curve for way, curve in trial.best_epoch.match_curves.items()}
    key = str(trial.number)
    return RunView(
        key, run_name(trial), status, trial.started, trial.ended, trial.config, tags, steps, results
    )


def study_view(study: Study, trials: list[Trial], failed: bool) -> RunView:
    origin, status = study.origin, "RUNNING"
    if not study.live:
        ended = all(trial.finished for trial in trials)
        status = "FAILED" if failed else "FINISHED" if ended or study.is_published else "KILLED"
    tags = {f"protocol.{name}": str(value) for name, value in origin["protocol"].items()}
    tags |= {f"code.{name}": value for name, value in study.ledger.notes["code"].items()}
    tags["data.fingerprint"] = origin["data"]["fingerprint"]
    if best := study.best:
        tags |= {"best_trial": str(best.number), "best_score": f"{best.score(best.objective):.4g}"}
    if verdict := study.verdict:
        tags["verdict"] = verdict["sentence"]
    last = max((trial.ended or 0 for trial in trials), default=None)
    return RunView(PARENT, study.name, status, origin["time"], last, tags=tags)


class Mirror:
    def __init__(self, study: Study, location: TrackingLocation, keeps_links: bool = True) -> None:
        self.study, self.location, self.keeps_links = study, location, keeps_links
        self.storage = open_storage(study.storage.uri)  # It waits out no outage, and tries again.
        self.tracker: Tracker | None = None
        self.shown: dict[int, tuple[str, int, bool, bool]] = {}
        self.links: dict[str, Any] = {}
        self.failed = self.interrupted = False

    def lock(self) -> filelock.FileLock:
        """Keeps `hpo ui` and a driver on one machine from creating the same runs."""
        return filelock.FileLock(self.location.local_folder / f"{self.study.origin['id']}.lock")

    def sync(self) -> None:
        try:
            self._sync(self.tracker or self._connect())
        except BaseException:
            self.tracker = None
            raise

    def close_runs(self) -> None:
        """All that there is time for when the driver is stopped. A later sync does the rest."""
        with contextlib.suppress(Exception):
            if tracker := self.tracker:
                tracker.interrupt_running()

    def _connect(self) -> Tracker:
        location, study = self.location, self.study
        create_embedded_database(location)
        self.tracker = Tracker(location.uri, study.name, location.artifact_root, study.origin["id"])
        self.shown.clear()
        return self.tracker

    def _sync(self, tracker: Tracker) -> None:
        study, live = self.study, self.study.live
        trials, tests = study.trials, study.test_scores
        tracker.update(study_view(study, trials, self.failed))
        for trial in trials:
            if self.interrupted:
                return
            test = tests.get(trial.number, {})
            now = trial.state, len(trial.epochs), live, bool(test)
            if self.shown.get(trial.number) != now:
                folder = self.storage.child(files.trial_folder(trial.number))
                tracker.update(trial_view(trial, test, folder, live), PARENT)
                self.shown[trial.number] = now
        runs = {key: run.run_id for key, run in tracker.runs.items()}
        self._save_view(tracker, trials)
        links = {
            "view": saved_view.link(tracker.experiment_id),
            "tracking_uri": redact(self.location.uri),
            "experiment": study.name,
            "runs": runs,
        }
        if self.keeps_links and links != self.links:
            self.storage.write(MLFLOW_LINKS, json.dumps(links).encode())
        self.links = links
        parent = tracker.runs[PARENT]
        if (
            study.is_published
            and not parent.deleted
            and parent.tags.get(PUBLISHED_TAG) != study.outcome
        ):
            self._log_results(tracker)

    def _save_view(self, tracker: Tracker, trials: list[Trial]) -> None:
        study, objective = self.study, self.study.ledger.objective
        view = saved_view.leaderboard(
            tracker.runs[PARENT].run_id,
            study.origin["time"],
            objective,
            ascending=as_loss(objective, 1) > 0,
            params=sorted(trials[0].params) if trials else [],
            image_step=min(
                study.config.rungs, default=study.config.epochs
            ),  # All trials get there.
        )
        tracker.save_view(view)

    def _log_results(self, tracker: Tracker) -> None:
        study, best, tags = self.study, self.study.best, {PUBLISHED_TAG: self.study.outcome}
        names = [name for name in self.storage.child("results").sizes() if name[0] != "."]
        tracker.log_files(PARENT, {name: self.storage.read(f"results/{name}") for name in names})
        logged = tracker.runs[PARENT].tags.get("model_trial")
        if best and study.config.tracking.log_model and logged != str(best.number):
            from hpo.results.export import load_generators
            from model.inference.onnx_export import to_onnx

            name = study.config.direction.replace("-", "_")
            graph = to_onnx(load_generators(study, best))[name]
            uri = tracker.log_image_model(PARENT, name, graph)
            tags |= {"model_uri": uri, "model_trial": str(best.number)}
        tracker.set_tags(PARENT, tags)


@contextlib.contextmanager
def mirrored(study: Study) -> Iterator[None]:
    mirror = Mirror(study, tracking_location(study.root, study.config.tracking.uri))
    closing, caught_up = threading.Event(), threading.Event()

    def follow() -> None:
        last, reachable = False, True
        with contextlib.suppress(OSError), mirror.lock():
            while not last:
                last = closing.is_set()
                if mirror.interrupted:  # Again, for a run that was being created meanwhile.
                    mirror.close_runs()
                    return
                try:
                    mirror.sync()
                    reachable = True
                except Exception as error:  # Nothing about MLflow may end a study.
                    if reachable:
                        logger.warning(
                            "MLflow is behind, and training goes on: %s", one_line(error)
                        )
                    reachable = False
                closing.wait(SECONDS_BETWEEN_SYNCS)
            if reachable:
                caught_up.set()

    thread = threading.Thread(target=follow, name="mlflow", daemon=True)
    closer = threading.Thread(target=mirror.close_runs, daemon=True)
    patience = SECONDS_TO_FINISH
    thread.start()
    try:
        yield
    except KeyboardInterrupt:
        patience, mirror.interrupted = SECONDS_TO_FINISH_WHEN_STOPPED, True
        closer.start()  # The other thread may be deep in an upload.
        raise
    except Exception:
        mirror.failed = True
        raise
    finally:
        study.live = False
        closing.set()
        thread.join(patience)
        if not (caught_up.is_set() or mirror.interrupted):
            logger.warning(
                "MLflow lacks the latest results; `hpo sync` or the same command adds them"
            )
