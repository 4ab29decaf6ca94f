"""Which MLflow store a study writes to, and the UI for the embedded one."""

import hashlib
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from infra.errors import InfraError, redact
from infra.storage import Storage, cache_folder, is_s3

FOLDER, DATABASE = "_mlflow", "mlflow.db"


@dataclass(frozen=True)
class TrackingLocation:
    uri: str
    artifact_root: str | None
    """None leaves it to the server."""
    local_folder: Path
    """Holds the embedded database and the locks of this machine's writers."""


def embedded_tracking(root: Storage) -> TrackingLocation:
    if is_s3(root.uri):  # SQLite cannot live on S3, and the ledgers there can rebuild it.
        folder = cache_folder() / "mlflow" / hashlib.sha256(root.uri.encode()).hexdigest()[:16]
        artifacts = f"{root.uri}/{FOLDER}"
    else:
        folder = Path(root.uri, FOLDER)
        artifacts = (folder / "artifacts").as_uri()
    return TrackingLocation(f"sqlite:///{folder / DATABASE}", artifacts, folder)


def tracking_location(root: Storage, configured_uri: str | None) -> TrackingLocation:
    embedded = embedded_tracking(root)
    uri = os.environ.get("MLFLOW_TRACKING_URI") or configured_uri
    if not uri:
        return embedded
    if not re.match(r"(https?|sqlite|postgresql|mysql|mssql)(\+\w+)?://|databricks", uri):
        raise InfraError(f"MLflow cannot be at {redact(uri)}; give an http(s):// or a database URI")
    served = uri.startswith(("http://", "https://", "databricks"))
    return TrackingLocation(uri, None if served else embedded.artifact_root, embedded.local_folder)


def answers(location: TrackingLocation) -> bool:
    if not location.uri.startswith("http"):
        return True
    import requests

    try:
        return requests.get(f"{location.uri.rstrip('/')}/health", timeout=5).ok
    except requests.RequestException:
        return False


def start_ui(location: TrackingLocation, port: int) -> subprocess.Popen[bytes]:
    location.local_folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", location.uri]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # Its job runner starts several more processes, for features that studies do not use.
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return subprocess.Popen(
        command, cwd=location.local_folder, env=environment, start_new_session=True
    )
