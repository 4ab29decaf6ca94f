"""Erases artifacts, which MLflow's client has no call for."""

import urllib.parse

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from infra.errors import InfraError, redact
from infra.storage import is_s3, open_storage
from infra.storage.mlflow_s3 import mlflow_s3_settings
from infra.tracking.location import TrackingLocation


def erase(location: TrackingLocation, uri: str, owner_id: str, name: str | None = None) -> None:
    """All the artifacts of a run or a model, or the one named."""
    if not uri.endswith(f"/{owner_id}/artifacts"):
        raise InfraError(f"{redact(uri)} may hold more than the artifacts of {owner_id}")
    if uri.startswith("file:"):
        uri = urllib.parse.unquote(urllib.parse.urlsplit(uri).path)
    if not (uri.startswith("/") or (is_s3(uri) and location.artifact_root)):
        with mlflow_s3_settings(None):
            get_artifact_repository(uri, tracking_uri=location.uri).delete_artifacts(name)
    elif name:
        open_storage(uri).delete([name])
    else:
        open_storage(uri.removesuffix("/artifacts")).erase()
