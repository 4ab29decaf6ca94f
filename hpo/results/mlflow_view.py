"""MLflow as a view of the ledger, written from a thread so that training never waits for it."""

import contextlib
import functools
import json
import logging
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import filelock

from hpo.study import MLFLOW_LINKS, Study
from hpo.trial import Trial
from infra import saved_view
from infra.errors import one_line, redact
from infra.run_view import RunView, Step
from infra.tracking_location import TrackingLocation, tracking_location
from trainables import files
from trainables.messages import as_loss

if TYPE_CHECKING:
    from infra.tracking import Tracker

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
    config = trial.config
    if trial.label:
        return f"{trial.number:03} {trial.label}, seed {config['seed']}"
    weights = f"alpha {config['alpha']:.2g} beta {config['beta']:.2g}"
    return f"{trial.number:03} {weights} taps {trial.taps} depth {config['mswed_depth']}"


def trial_view(study: Study, trial: Trial) -> RunView:
    folder = study.storage.child(files.trial_folder(trial.number))
    # MLflow sorts parameters as text, so the searched ones are metrics as well.
    steps = [Step(0, trial.started, {f"param/{k}": float(v) for k, v in trial.params.items()})]
    for epoch, best in zip(trial.epochs, trial.losses_so_far, strict=True):
        metrics = {f"loss/{name}": value for name, value in epoch.losses.items()}
        metrics |= {"epochs_trained": epoch.number, **epoch.scores}
        if epoch.scores:
            metrics[f"best_{trial.objective}"] = as_loss(trial.objective, best)
        image = functools.partial(folder.read, files.samples(epoch.number))
        steps.append(Step(epoch.number, epoch.time, metrics, image if epoch.has_samples else None))
    status = "KILLED" if trial.state == "paused" and not study.live else _STATUSES[trial.state]
    tags = {"trial": str(trial.number), "state": trial.state, "reason": trial.reason}
    key = str(trial.number)
    return RunView(
        key, run_name(trial), status, trial.started, trial.ended, trial.config, tags, steps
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
        self.tracker: Tracker | None = None
        self.shown: dict[int, tuple[str, int, bool]] = {}
        self.links: dict[str, Any] = {}
        self.failed = False

    def lock(self) -> filelock.FileLock:
        """Keeps `hpo ui` and a driver on one machine from creating the same runs."""
        return filelock.FileLock(self.location.local_folder / f"{self.study.origin['id']}.lock")

    def sync(self) -> None:
        try:
            self._sync(self.tracker or self._connect())
        except BaseException:
            self.tracker = None
            raise

    def _connect(self) -> "Tracker":
        from infra.tracking import Tracker

        location, study = self.location, self.study
        with filelock.FileLock(location.local_folder / "schema.lock"):  # Two would both create it.
            self.tracker = Tracker(
                location.uri, study.name, location.artifact_root, study.origin["id"]
            )
        self.shown.clear()
        return self.tracker

    def _sync(self, tracker: "Tracker") -> None:
        study, live = self.study, self.study.live
        trials = study.trials
        tracker.update(study_view(study, trials, self.failed))
        for trial in trials:
            if self.shown.get(trial.number) != (now := (trial.state, len(trial.epochs), live)):
                tracker.update(trial_view(study, trial), PARENT)
                self.shown[trial.number] = now
        runs = {key: run.run_id for key, run in tracker.runs.items()}
        objective, params = study.ledger.objective, sorted(trials[0].params) if trials else []
        pictured = min(study.config.rungs, default=study.config.epochs)  # Every trial gets there.
        ascending = as_loss(objective, 1) > 0
        tracker.save_view(
            saved_view.leaderboard(
                runs[PARENT], study.origin["time"], objective, ascending, params, pictured
            )
        )
        links = {
            "view": saved_view.link(tracker.experiment_id),
            "tracking_uri": redact(self.location.uri),
            "experiment": study.name,
            "runs": runs,
        }
        if self.keeps_links and links != self.links:
            study.storage.write(MLFLOW_LINKS, json.dumps(links).encode())
        self.links = links
        parent = tracker.runs[PARENT]
        if (
            study.is_published
            and not parent.deleted
            and parent.tags.get(PUBLISHED_TAG) != study.outcome
        ):
            self._log_results(tracker)

    def _log_results(self, tracker: "Tracker") -> None:
        study, best, tags = self.study, self.study.best, {PUBLISHED_TAG: self.study.outcome}
        names = [name for name in study.storage.child("results").sizes() if name[0] != "."]
        tracker.log_files(PARENT, {name: study.storage.read(f"results/{name}") for name in names})
        logged = tracker.runs[PARENT].tags.get("model_trial")
        if best and study.config.tracking.log_model and logged != str(best.number):
            from hpo.results.export import load_generators
            from model.onnx_export import to_onnx

            graph = to_onnx(load_generators(study, best))["sketch_to_photo"]
            uri = tracker.log_image_model(PARENT, "sketch_to_photo", graph)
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

    thread, patience = (
        threading.Thread(target=follow, name="mlflow", daemon=True),
        SECONDS_TO_FINISH,
    )
    thread.start()
    try:
        yield
    except KeyboardInterrupt:
        patience = SECONDS_TO_FINISH_WHEN_STOPPED
        raise
    except Exception:
        mirror.failed = True
        raise
    finally:
        study.live = False
        closing.set()
        thread.join(patience)
        if not caught_up.is_set():
            logger.warning(
                "MLflow lacks the latest results; `hpo sync` or the same command adds them"
            )
