"""`hpo delete`. It searches ledgers as text, so that a damaged study can be erased too."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from hpo.record import ledger_copy
from hpo.record.study import check_name, open_root
from hpo.results.catalogue import RETRAININGS, holds_study, study_names
from hpo.results.mlflow_links import read_links, run_ids
from hpo.workflows.uploads import DATA_FOLDER
from infra.errors import InfraError, JournalDamaged, StudyBusy
from infra.storage import Storage
from infra.tracking.location import (
    TrackingLocation,
    embedded_tracking,
    explained,
    location_at,
    tracking_location,
    writer_lock,
)
from model.errors import InputError

logger = logging.getLogger(__name__)

_STUDY_ID = r'"origin": ?\{"id": ?"([0-9a-f]{32})'
_TRACKING_URI = r'"tracking": ?\{"uri": ?"([^"]+)"'
_UPLOAD = rf"/{DATA_FOLDER}/([0-9a-f]{{16}})"


def delete_study(name: str, storage: str | Path, agrees: Callable[[str], bool]) -> None:
    """`agrees` is asked with a description of what would be erased."""
    root, name = open_root(storage), check_name(name)
    folder = root.child(name)
    if not holds_study(folder):
        raise InputError(f"there is no study {name} in {root.uri}; `hpo list` shows them")
    if folder.is_claimed():
        raise StudyBusy(f"{name} is running; stop it first")
    megabytes = sum(folder.sizes().values()) / 1e6
    if not agrees(f"{folder.uri} ({megabytes:.0f} MB) and its runs, faces and models in MLflow"):
        raise InputError("nothing was deleted")
    with folder.claim_journal(damaged_too=True):
        others = [other for other in study_names(root) if other != name]
        failures = _erase_in_mlflow(root, name, others)
        for upload in _found(root, [name], _UPLOAD) - _found(root, others, _UPLOAD):
            root.child(f"{DATA_FOLDER}/{upload}").erase()
        folder.erase()
    if failures:
        raise InfraError(f"{name} is deleted here, but {'; and '.join(failures)}")


def _erase_in_mlflow(root: Storage, name: str, others: list[str]) -> list[str]:
    """Returns what is left on servers that could not be used."""
    from infra.tracking import erasure

    parts = [name, f"{name}/{RETRAININGS}"]
    ids, links = _found(root, parts, _STUDY_ID), [read_links(root, part) for part in parts]
    uris = {*_found(root, parts, _TRACKING_URI), *(each.get("tracking_uri") for each in links)}
    embedded, servers, failures = embedded_tracking(root), _servers(root, uris), []

    def is_doomed_here(owner: str, study_id: str) -> bool:
        """Also an earlier study of this name, and this study under an earlier name."""
        return owner == name or (study_id[:32] in ids and owner not in others)

    with writer_lock(embedded, name), writer_lock(embedded, parts[1]):
        if embedded.database.exists():
            erasure.erase_runs(embedded, name, is_doomed_here)
        # A copied folder names the runs of the study that it was copied from.
        own = [each for each in links if each.get("experiment", "").partition("/")[0] not in others]
        erasure.erase_files(root, name, {run for each in own for run in run_ids(each)})
    for server in servers:
        try:
            marked = erasure.erase_runs(
                server, name, lambda owner, study_id: owner == name and study_id[:32] in ids
            )
        except Exception as error:
            failures.append(
                f"its runs, faces and models may remain at {server.shown_uri}: {explained(error)}"
            )
            continue
        if marked:
            logger.warning(
                "%s keeps the settings and scores of %s, marked as deleted, until its "
                "administrator runs `mlflow gc`; the faces and models there are erased",
                server.shown_uri,
                " and ".join(marked),
            )
    return failures


def _servers(root: Storage, uris: Iterable[str | None]) -> list[TrackingLocation]:
    """The environment's comes last and wins, since only it may hold a login."""
    found = []
    for uri in uris:
        with contextlib.suppress(InfraError):  # No study can have written to a refused one.
            found.append(location_at(root, uri))
    found.append(tracking_location(root, None))
    return list({each.shown_uri: each for each in found if not each.is_embedded}.values())


def _found(root: Storage, names: Iterable[str], pattern: str) -> set[str]:
    texts = (_journal(root.child(name)).decode(errors="replace") for name in names)
    return {match for text in texts for match in re.findall(pattern, text)}


def _journal(folder: Storage) -> bytes:
    """With its copy, which may hold what damage has taken."""
    copied = b""
    for part in ledger_copy.copied_parts(folder):
        with contextlib.suppress(FileNotFoundError):  # A running study merges them.
            copied += folder.child(ledger_copy.FOLDER).read(part)
    try:
        return folder.read_journal() + copied
    except JournalDamaged as damage:
        return damage.surviving + copied
