"""Where a study's runs are in MLflow, as its file mlflow.json records it."""

import contextlib
import json
import sqlite3
from typing import Any

from hpo.record.study import MLFLOW_LINKS, Study
from infra.errors import redact
from infra.storage import Storage
from infra.tracking import database
from infra.tracking.location import embedded_tracking, was_embedded


def read_links(root: Storage, name: str) -> dict[str, Any]:
    """The embedded store moves with its storage. A damaged file counts as none."""
    try:
        links = dict(json.loads(root.child(name).read(MLFLOW_LINKS)))
    except FileNotFoundError, ValueError, TypeError:
        return {}
    if uri := links.get("tracking_uri"):
        links["tracking_uri"] = embedded_tracking(root).uri if was_embedded(uri) else redact(uri)
    return links


def run_ids(links: dict[str, Any]) -> set[str]:
    """Runs that a rebuilt database has forgotten still have pictures, so they stay listed."""
    return {*links.get("runs", {}).values(), *links.get("earlier_runs", [])}


def follow_move(study: Study) -> None:
    """For a script that goes from the status straight to MLflow."""
    with contextlib.suppress(sqlite3.Error):  # Absent, read-only or damaged: a sync sees to it.
        database.follow_move(embedded_tracking(study.root))
