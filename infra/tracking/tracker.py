"""Brings MLflow's runs up to date with a description of them, however far behind they are."""

import io
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, Run, RunTag, ViewType
from PIL import Image

from infra.tracking import saved_view
from infra.tracking.location import DATABASE, TrackingLocation
from infra.tracking.run_view import RunView, Step

STUDY_TAG, KEY_TAG, STEP_TAG = "hpo.study", "hpo.key", "hpo.logged_to_step"
RESULTS_TAG = "hpo.logged_results"
STEPS_PER_BATCH = 40  # MLflow takes 1,000 values a request.


@dataclass
class _Known:
    run_id: str
    status: str
    tags: dict[str, str]
    has_params: bool
    deleted: bool


def create_embedded_database(location: TrackingLocation) -> None:
    """Aside and then renamed: MLflow refuses for good a schema whose creation was cut off."""
    database = location.local_folder / DATABASE
    if location.uri != f"sqlite:///{database}":
        return
    with filelock.FileLock(database.with_suffix(".lock")):
        if not database.exists():
            with tempfile.TemporaryDirectory(prefix=".new-", dir=database.parent) as folder:
                MlflowClient(f"sqlite:///{folder}/{DATABASE}").search_experiments()
                Path(folder, DATABASE).rename(database)


class Tracker:
    """Learns what MLflow holds when it is made. After any error, make a new one."""

    def __init__(self, uri: str, experiment: str, artifact_root: str | None, study: str) -> None:
        self.client, self.study = MlflowClient(uri), study
        found = self.client.get_experiment_by_name(experiment)
        if found and found.lifecycle_stage == "deleted":  # Its name stays taken.
            self.client.restore_experiment(found.experiment_id)
        self.experiment_id = (
            found.experiment_id
            if found
            else self.client.create_experiment(
                experiment, artifact_root, {"mlflow.experimentKind": "custom_model_development"}
            )
        )
        self.saved_view = found.tags.get(saved_view.TAG) if found else None
        self.runs = {run.data.tags[KEY_TAG]: _known(run) for run in self._search()}

    def update(self, view: RunView, parent: str | None = None) -> None:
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
        self.set_tags(view.key, view.tags)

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
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            self.client.log_artifacts(self.runs[key].run_id, folder)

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

    def _search(self) -> Iterator[Run]:
        query, token = f"tags.`{STUDY_TAG}` = '{self.study}'", None
        while True:
            page = self.client.search_runs(
                [self.experiment_id], query, ViewType.ALL, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def _create(self, view: RunView, parent: str | None) -> _Known:
        tags = {STUDY_TAG: self.study, KEY_TAG: view.key, **view.tags}
        if parent:
            tags["mlflow.parentRunId"] = self.runs[parent].run_id
        run = self.client.create_run(self.experiment_id, int(view.started * 1e3), tags, view.name)
        self.runs[view.key] = _known(run)
        return self.runs[view.key]

    def _log_steps(self, run: _Known, steps: list[Step]) -> None:
        if pictured := [step for step in steps if step.image]:
            # MLflow names each image afresh, so one that was logged before a crash is looked for.
            logged = " ".join(
                file.path for file in self.client.list_artifacts(run.run_id, "images")
            )
            for step in pictured:
                if step.image and f"+step+{step.number}+" not in logged:
                    image = Image.open(io.BytesIO(step.image()))
                    self.client.log_image(
                        run.run_id, image, key=saved_view.IMAGE_KEY, step=step.number
                    )
        # A point sent twice has the ledger's time both times, and MLflow keeps one.
        metrics = [
            Metric(name, value, int(step.time * 1e3), step.number)
            for step in steps
            for name, value in step.metrics.items()
        ]
        reached = str(steps[-1].number)
        self.client.log_batch(run.run_id, metrics, tags=[RunTag(STEP_TAG, reached)])
        run.tags[STEP_TAG] = reached


def _known(run: Run) -> _Known:
    deleted = run.info.lifecycle_stage == "deleted"
    return _Known(
        run.info.run_id, run.info.status, dict(run.data.tags), bool(run.data.params), deleted
    )
