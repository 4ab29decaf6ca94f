"""Gives each study an experiment that it shares with no other study of its name."""

from collections.abc import Callable, Iterator
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from infra.tracking.location import ARTIFACTS, FOLDER, TrackingLocation, short_digest

STUDY_TAG = "hpo.study"


def connect(location: TrackingLocation) -> MlflowClient:
    """MLflow remembers open files and runs' places, of a storage that may have been replaced."""
    _artifact_repos_cache.clear()
    client = MlflowClient(location.uri, location.uri)
    if location.is_embedded:
        client._tracking_client.store.engine.dispose()
    return client


def study_name(experiment: Experiment) -> str:
    """No study has a bracket in its name."""
    return str(experiment.name).partition(" [")[0]


def own_experiment(
    client: MlflowClient, location: TrackingLocation, name: str, study_id: str
) -> Experiment:
    """In the embedded store an earlier study gives the name up. On a server it may be anyone's."""
    artifacts = location.artifacts_of(name)
    suffix = short_digest(study_id + (location.artifact_root or ""))[:8]
    found = None if location.is_embedded else client.get_experiment_by_name(f"{name} [{suffix}]")
    found = found or client.get_experiment_by_name(name)
    if found and not _is_usable(client, location, found, study_id):
        if location.is_embedded:
            rename(client, found, f"{name} [earlier, {found.experiment_id}]")
        else:
            name = f"{name} [{suffix}]"
        found = None
    if found is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        created = client.create_experiment(name, artifacts, kind)
        return client.get_experiment(created)
    if found.lifecycle_stage == "deleted":  # Its name stays taken.
        client.restore_experiment(found.experiment_id)
    return found


def rename(client: MlflowClient, experiment: Experiment, name: str) -> None:
    if is_hidden := experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    client.rename_experiment(experiment.experiment_id, name)
    if is_hidden:
        client.delete_experiment(experiment.experiment_id)


def runs_of(client: MlflowClient, experiment_id: str, query: str = "") -> Iterator[Run]:
    return all_pages(client.search_runs, [experiment_id], query, ViewType.ALL)


def all_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _is_usable(
    client: MlflowClient, location: TrackingLocation, experiment: Experiment, study_id: str
) -> bool:
    root, place = location.artifact_root, experiment.artifact_location
    if root and f"/{FOLDER}" in place and not place.startswith(root.removesuffix(f"/{ARTIFACTS}")):
        return False  # Its artifacts go to another storage, or to where this one used to be.
    others = f"tags.`{STUDY_TAG}` != '{study_id}'"
    return not client.search_runs([experiment.experiment_id], others, ViewType.ALL, max_results=1)
