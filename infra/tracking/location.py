"""Which MLflow store a study writes to."""

import hashlib
import os
import re
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

import filelock

from infra.errors import InfraError, one_line, redact
from infra.storage import Storage, cache_folder, is_s3

FOLDER, DATABASE, ARTIFACTS = "_mlflow", "mlflow.db", "artifacts"

_EMBEDDED_URI = re.compile(rf"sqlite:///.*/({FOLDER}|mlflow/[0-9a-f]{{16}})/{DATABASE}")


@dataclass(frozen=True)
class TrackingLocation:
    uri: str
    artifact_root: str | None
    """None leaves it to the server."""
    local_folder: Path
    """Holds the embedded database and the locks of this machine's writers."""

    @property
    def database(self) -> Path:
        return self.local_folder / DATABASE

    @property
    def is_embedded(self) -> bool:
        return self.uri == sqlite_uri(self.database)

    @property
    def shown_uri(self) -> str:
        return self.uri if self.is_embedded else redact(self.uri)

    def artifacts_of(self, study_name: str) -> str | None:
        return self.artifact_root and f"{self.artifact_root}/{artifact_folder(study_name)}"


def sqlite_uri(database: Path) -> str:
    return "sqlite:///" + re.sub(r"[%?#]", lambda mark: urllib.parse.quote(mark[0]), str(database))


def was_embedded(uri: str) -> bool:
    """Whether a recorded URI is that of some storage's own database, wherever that lay."""
    return bool(_EMBEDDED_URI.fullmatch(uri))


def short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def artifact_folder(study_name: str) -> str:
    """One for a study and its retrainings, so that it can be erased without any database."""
    return f"study-{short_digest(study_name.partition('/')[0])}"


def embedded_tracking(root: Storage) -> TrackingLocation:
    folder = Path(root.uri, FOLDER)
    if is_s3(root.uri):  # SQLite cannot live on S3, and the ledgers there can rebuild it.
        folder = cache_folder().resolve() / "mlflow" / short_digest(root.uri)
    artifacts = (folder / ARTIFACTS).as_uri()
    if is_s3(root.uri) and not re.search("[?#;]", root.uri):  # MLflow would cut the key there.
        artifacts = f"{root.uri}/{FOLDER}/{ARTIFACTS}"
    return TrackingLocation(sqlite_uri(folder / DATABASE), artifacts, folder)


def writer_lock(location: TrackingLocation, study_name: str) -> filelock.FileLock:
    """Keeps `hpo ui` and a driver on one machine from creating the same runs."""
    store = "" if location.is_embedded else location.shown_uri
    return filelock.FileLock(location.local_folder / f"{short_digest(study_name + store)}.lock")


def tracking_location(root: Storage, configured_uri: str | None) -> TrackingLocation:
    return location_at(root, os.environ.get("MLFLOW_TRACKING_URI") or configured_uri)


def location_at(root: Storage, uri: str | None) -> TrackingLocation:
    embedded = embedded_tracking(root)
    if not uri or _same_file(uri, embedded.database):
        return embedded
    if uri.lower().startswith("databricks"):
        raise InfraError(
            "Databricks is not supported as MLflow; set MLFLOW_TRACKING_URI and tracking.uri to "
            "an http(s):// or a database URI, or unset them to keep MLflow beside the studies"
        )
    if not re.match(r"(https?|sqlite|postgresql|mysql|mssql)(\+\w+)?://", uri):
        raise InfraError(f"MLflow cannot be at {redact(uri)}; give an http(s):// or a database URI")
    served = uri.startswith("http")
    return TrackingLocation(uri, None if served else embedded.artifact_root, embedded.local_folder)


def _same_file(uri: str, database: Path) -> bool:
    path = uri.removeprefix("sqlite:///")
    spellings = (path, urllib.parse.unquote(path))
    return path != uri and any(Path(spelling).resolve() == database for spelling in spellings)


def problem_with(location: TrackingLocation) -> str | None:
    """Why a server cannot be used. Its /health would pass any host name and any login."""
    if not location.uri.startswith("http"):
        return None
    from mlflow import MlflowClient

    try:
        MlflowClient(location.uri).search_experiments(max_results=1)
    except Exception as error:  # Those of MLflow, of requests, and of a proxy's page as JSON.
        return explained(error)
    return None


def explained(error: Exception) -> str:
    """What MLflow's client raised, and what to do about it."""
    text = str(error)
    if "Invalid Host header" in text:
        return "the server rejects this host name; add it to the server's --allowed-hosts"
    if re.search(r"error code 40[13]\b|UNAUTHENTICATED|PERMISSION_DENIED", text):
        return (
            "the server rejects the login; check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
        )
    if re.search(
        "NewConnectionError|NameResolutionError|Connection aborted|timeout exception", text
    ):
        return "the server does not answer"
    return one_line(error)
