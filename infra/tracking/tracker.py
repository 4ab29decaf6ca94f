"""Brings MLflow's runs up to date with a description of them, however far behind they are."""

import io
import logging
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import LoggedModelOutput, Metric, Param, Run, RunTag
from PIL import Image

from infra.tracking import artifacts, experiments, saved_view
from infra.tracking.experiments import STUDY_TAG
from infra.tracking.location import TrackingLocation
from infra.tracking.run_view import RunView, Step

logger = logging.getLogger(__name__)

KEY_TAG, STEP_TAG, RESULTS_TAG = "hpo.key", "hpo.logged_to_step", "hpo.logged_results"
NAME_TAG, TIME_TAG = "hpo.name", "hpo.logged_to_time"
WITHDRAWN = "withdrawn"
STEPS_PER_BATCH = 40  # MLflow takes 1,000 values a request.


@dataclass
class _Known:
    run_id: str
    status: str
    tags: dict[str, str]
    metrics: dict[str, float]
    has_params: bool
    deleted: bool


class Tracker:
    """Learns what MLflow holds when it is made. After any error, make a new one."""

    def __init__(self, location: TrackingLocation, name: str, study: str) -> None:
        self.client, self.study = experiments.connect(location), study
        self.location = location
        found = experiments.own_experiment(self.client, location, name, study)
        self.experiment_id, self.experiment = found.experiment_id, found.name
        self.saved_view = found.tags.get(saved_view.TAG)
        runs = experiments.runs_of(
            self.client, self.experiment_id, f"tags.`{STUDY_TAG}` = '{study}'"
        )
        self.runs = {run.data.tags[KEY_TAG]: _known(run) for run in runs}
        self.runs.pop(WITHDRAWN, None)

    def update(self, view: RunView, parent: str | None = None) -> None:
        if view.key in self.runs and _is_outdated(self.runs[view.key], view):
            self.withdraw(view.key)
        run = self.runs.get(view.key) or self._create(view, parent)
        if run.deleted:
            return
        if not run.has_params and view.params:
            self.client.log_batch(
                run.run_id, params=[Param(k, str(v)) for k, v in view.params.items()]
            )
            run.has_params = True
        if run.status != view.status:
            if view.status == "RUNNING":
                self.client.update_run(run.run_id, view.status)
            else:
                self.client.set_terminated(
                    run.run_id, view.status, int(view.ended * 1e3) if view.ended else None
                )
            run.status = view.status
        self._log_summary(run, view)
        fresh = [step for step in view.steps if step.number > int(run.tags.get(STEP_TAG, -1))]
        for start in range(0, len(fresh), STEPS_PER_BATCH):
            self._log_steps(run, fresh[start : start + STEPS_PER_BATCH])
        if run.tags.get(RESULTS_TAG, "0") != (count := str(len(view.results))):
            metrics = [
                Metric(name, value, int(view.started * 1e3), step)
                for name, series in view.results.items()
                for step, value in enumerate(series, 1)
            ]
            self.client.log_batch(run.run_id, metrics, tags=[RunTag(RESULTS_TAG, count)])
            run.tags[RESULTS_TAG] = count
        tags = view.tags
        if run.tags.get(NAME_TAG) != view.name:  # Otherwise a name given in the UI stays.
            tags = {**tags, NAME_TAG: view.name, "mlflow.runName": view.name}
        self.set_tags(view.key, tags)

    def withdraw(self, key: str) -> None:
        """For a run that the ledger no longer bears out. MLflow cannot take a point back."""
        if not self.runs[key].deleted:
            self.set_tags(key, {KEY_TAG: WITHDRAWN})
            self.client.delete_run(self.runs[key].run_id)
        del self.runs[key]

    def interrupt_running(self) -> None:
        running = [key for key, run in list(self.runs.items()) if run.status == "RUNNING"]
        for key in running:
            self.client.set_terminated(self.runs[key].run_id, "KILLED")
            self.runs[key].status = "KILLED"
        for key in running:
            self.set_tags(key, {"state": "paused"} if "state" in self.runs[key].tags else {})

    def set_tags(self, key: str, tags: dict[str, str]) -> None:
        run = self.runs[key]
        if changed := [RunTag(k, v) for k, v in tags.items() if run.tags.get(k) != v]:
            self.client.log_batch(run.run_id, tags=changed)
            run.tags |= tags

    def save_view(self, view: str) -> None:
        if view != self.saved_view:
            self.client.set_experiment_tag(self.experiment_id, saved_view.TAG, view)
            self.saved_view = view

    def log_files(self, key: str, files: dict[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            self.client.log_artifacts(self.runs[key].run_id, folder)

    def remove_files(self, key: str, is_stale: Callable[[str], bool], folder: str = "") -> None:
        run_id = self.runs[key].run_id
        for file in self.client.list_artifacts(run_id, folder or None):
            if is_stale(file.path):
                uri = self.client.get_run(run_id).info.artifact_uri
                artifacts.erase(self.location, uri, run_id, file.path)

    def replace_picture(self, key: str, png: bytes) -> None:
        """For a run that shows one picture only."""
        self.remove_files(key, lambda _: True, "images")
        image = Image.open(io.BytesIO(png), formats=["PNG"])
        self.client.log_image(self.runs[key].run_id, image, key=saved_view.WINNER_IMAGE_KEY)

    def log_image_model(self, key: str, name: str, onnx_model: bytes) -> str:
        """Logs a network from images to images, and returns its URI."""
        import mlflow.onnx
        import numpy as np
        import onnx
        from mlflow.models import Model, ModelSignature
        from mlflow.types import Schema, TensorSpec

        run_id, graph = self.runs[key].run_id, onnx.load_from_string(onnx_model)
        inputs, outputs = (
            Schema([TensorSpec(np.dtype("float32"), (-1, 3, -1, -1), side[0].name)])
            for side in (graph.graph.input, graph.graph.output)
        )
        model_id = self.client.create_logged_model(self.experiment_id, name, run_id).model_id
        with tempfile.TemporaryDirectory() as folder:
            mlflow.onnx.save_model(
                graph,
                folder,
                mlflow_model=Model(run_id=run_id, model_id=model_id),
                signature=ModelSignature(inputs, outputs),
                pip_requirements=["onnx", "onnxruntime"],
                save_as_external_data=False,
            )
            self.client.log_model_artifacts(model_id, folder)
        self.client.finalize_logged_model(model_id, "READY")
        self.client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        return f"models:/{model_id}"

    def _create(self, view: RunView, parent: str | None) -> _Known:
        tags = {STUDY_TAG: self.study, KEY_TAG: view.key, NAME_TAG: view.name, **view.tags}
        if parent:
            tags["mlflow.parentRunId"] = self.runs[parent].run_id
        run = self.client.create_run(self.experiment_id, int(view.started * 1e3), tags, view.name)
        self.runs[view.key] = _known(run)
        return self.runs[view.key]

    def _log_summary(self, run: _Known, view: RunView) -> None:
        changed = [
            Metric(name, value, int(time.time() * 1e3), 0)
            for name, value in view.summary.items()
            if str(run.metrics.get(name)) != str(value)  # As text, NaN equals NaN.
        ]
        if changed:
            self.client.log_batch(run.run_id, changed)
            run.metrics |= view.summary

    def _log_steps(self, run: _Known, steps: list[Step]) -> None:
        if pictured := [step for step in steps if step.image]:
            # MLflow names each image afresh, so one that was logged before a crash is looked for.
            logged = " ".join(
                file.path for file in self.client.list_artifacts(run.run_id, "images")
            )
            for step in pictured:
                if f"+step+{step.number}+" not in logged and (image := _picture(step)):
                    self.client.log_image(
                        run.run_id, image, key=saved_view.IMAGE_KEY, step=step.number
                    )
        # A point sent twice has the ledger's time both times, and MLflow keeps one.
        metrics = [
            Metric(name, value, int(step.time * 1e3), step.number)
            for step in steps
            for name, value in step.metrics.items()
        ]
        reached = {STEP_TAG: str(steps[-1].number), TIME_TAG: str(steps[-1].time)}
        self.client.log_batch(run.run_id, metrics, tags=[RunTag(*tag) for tag in reached.items()])
        run.tags |= reached


def _is_outdated(run: _Known, view: RunView) -> bool:
    """A trial that was trained again has other steps than those logged."""
    if run.deleted or STEP_TAG not in run.tags:
        return False
    logged = {str(step.number): str(step.time) for step in view.steps}.get(run.tags[STEP_TAG])
    return logged is None or logged != run.tags.get(TIME_TAG, logged)


def _picture(step: Step) -> Image.Image | None:
    """One that is lost or damaged must not hold up the rest."""
    assert step.image
    try:
        return Image.open(io.BytesIO(step.image()), formats=["JPEG"]).convert("RGB")
    except OSError as error:
        logger.warning("MLflow lacks a picture of epoch %d: %s", step.number, error)
        return None


def _known(run: Run) -> _Known:
    info, data = run.info, run.data
    deleted = info.lifecycle_stage == "deleted"
    return _Known(
        info.run_id, info.status, dict(data.tags), dict(data.metrics), bool(data.params), deleted
    )
