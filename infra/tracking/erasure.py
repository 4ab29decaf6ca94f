"""Takes a study out of MLflow: its pictures and models first, then its runs."""

import contextlib
import re
from collections.abc import Callable, Collection

from mlflow import MlflowClient
from mlflow.entities import Experiment, LoggedModel, Run, ViewType

from infra.storage import Storage
from infra.tracking import artifacts, database, experiments
from infra.tracking.experiments import STUDY_TAG, all_pages
from infra.tracking.location import ARTIFACTS, FOLDER, TrackingLocation, artifact_folder

IsDoomed = Callable[[str, str], bool]
"""Of a run, given its study's name and id."""


def erase_runs(location: TrackingLocation, name: str, is_doomed: IsDoomed) -> list[str]:
    """Returns the experiments in which runs could only be marked as deleted."""
    database.prepare(location)
    client, marked = experiments.connect(location), []
    query = "" if location.is_embedded else f"name LIKE '{name}%'"
    for experiment in list(all_pages(client.search_experiments, ViewType.ALL, 1000, query)):
        owner = experiments.study_name(experiment).partition("/")[0]
        runs = list(experiments.runs_of(client, experiment.experiment_id))
        ours = [
            run
            for run in runs
            if STUDY_TAG in run.data.tags and is_doomed(owner, run.data.tags[STUDY_TAG])
        ]
        if ours:
            _erase(client, location, experiment, ours, is_all=len(ours) == len(runs))
            marked += [] if location.is_embedded else [experiment.name]
    return marked


def erase_files(root: Storage, name: str, run_ids: Collection[str]) -> None:
    """Also those of runs that only another machine's database, or a lost one, knew."""
    store = root.child(FOLDER)
    store.child(ARTIFACTS).child(artifact_folder(name)).erase()
    run_ids = [run_id for run_id in run_ids if re.fullmatch("[0-9a-f]{32}", run_id)]
    for place in store, store.child(ARTIFACTS):  # Where 0.2.0 put them, on S3 and on a disk.
        for run_id in set(run_ids) & set(place.children()):
            place.child(run_id).erase()
        models = place.child("models")
        for model in map(models.child, models.children()):
            with contextlib.suppress(FileNotFoundError):
                description = model.read("artifacts/MLmodel")
                if any(run_id.encode() in description for run_id in run_ids):
                    model.erase()


def _erase(
    client: MlflowClient,
    location: TrackingLocation,
    experiment: Experiment,
    runs: list[Run],
    is_all: bool,
) -> None:
    """`is_all` says that the experiment has no other run, and so goes too."""
    experiment_id, run_ids = experiment.experiment_id, {run.info.run_id for run in runs}
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment_id)
    models: list[LoggedModel] = [
        model
        for model in all_pages(client.search_logged_models, [experiment_id])
        if model.source_run_id in run_ids
    ]
    for model in models:
        artifacts.erase(location, model.artifact_location, model.model_id)
        for version in client.search_model_versions(f"run_id = '{model.source_run_id}'"):
            client.delete_model_version(version.name, version.version)
    for run in runs:
        artifacts.erase(location, run.info.artifact_uri, run.info.run_id)
    model_ids = [model.model_id for model in models]
    if location.is_embedded:
        database.purge(location, [experiment_id] * is_all, run_ids, model_ids)
        return
    for model_id in model_ids:
        client.delete_logged_model(model_id)
    if is_all:  # A deleted experiment keeps its name taken.
        client.rename_experiment(experiment_id, f"{experiment.name} [deleted, {experiment_id}]")
        client.delete_experiment(experiment_id)
    for run_id in () if is_all else run_ids:
        client.delete_run(run_id)
