"""The embedded SQLite file: creating, mending and moving it, which MLflow has no calls for."""

import contextlib
import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from infra.tracking.location import ARTIFACTS, DATABASE, FOLDER, TrackingLocation, sqlite_uri

logger = logging.getLogger(__name__)

SECONDS_FOR_A_LOCK = 60
_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def prepare(location: TrackingLocation) -> None:
    """Leaves a sound database whose artifacts lie in this storage."""
    if not location.is_embedded:
        return
    database = location.database
    with filelock.FileLock(database.with_suffix(".lock")):
        if database.exists() and _is_damaged(database):
            aside = database.replace(f"{database}.damaged")
            logger.warning("MLflow's database is rebuilt; the damaged one is now %s", aside)
        if not database.exists():
            _create(database)
        follow_move(location)


def follow_move(location: TrackingLocation) -> None:
    """MLflow stores absolute places, which a moved or copied storage has left."""
    here, ending = str(location.artifact_root), f"/{FOLDER}/{ARTIFACTS}"
    with _opened(location.database) as database:
        places = database.execute("SELECT artifact_location FROM experiments").fetchall()
        roots = {"".join(place.rpartition(ending)[:2]) for (place,) in places if place}
        for old in [root for root in roots if root.startswith("file:") and root != here]:
            for table, column in _ARTIFACT_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"here": here, "old": old},
                )


def purge(
    location: TrackingLocation,
    experiments: Collection[str],
    runs: Collection[str],
    models: Collection[str],
) -> None:
    """`mlflow gc` would also take what the user has merely hidden in other experiments."""
    doomed = {
        "experiment_id": experiments,
        "run_uuid": runs,
        "source_id": runs,
        "model_id": models,
    }
    with _opened(location.database) as database:
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table'"
        )
        for table, column in columns.fetchall():
            keys = [(key,) for key in doomed.get(column, ())]
            database.executemany(f'DELETE FROM "{table}" WHERE "{column}" = ?', keys)
        database.commit()
        database.execute("VACUUM")  # Free pages also hold earlier copies of these rows.


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    database = sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=SECONDS_FOR_A_LOCK, uri=True)
    with contextlib.closing(database), database:
        yield database


def _is_damaged(path: Path) -> bool:
    try:
        with _opened(path) as database:
            database.execute("SELECT * FROM alembic_version, experiments LIMIT 1").fetchall()
            return bool(database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
    except UnicodeDecodeError:  # Of an error message that quotes the damage.
        return True
    except sqlite3.DatabaseError as error:
        damage = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        if error.sqlite_errorcode % 256 not in damage:  # A lock or a full disk is none.
            raise
        return True


def _create(database: Path) -> None:
    """Aside and then renamed: MLflow refuses for good a schema whose creation was cut off."""
    from mlflow import MlflowClient

    for leftover in database.parent.glob(".new-*"):
        shutil.rmtree(leftover)
    Path(f"{database}-journal").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=database.parent) as folder:
        MlflowClient(sqlite_uri(Path(folder, DATABASE))).search_experiments()
        Path(folder, DATABASE).rename(database)
