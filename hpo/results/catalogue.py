"""The studies of a storage, damaged ones included."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hpo.record.ledger_copy import copied_parts
from hpo.record.study import NoStudy, Study, open_root, open_study, read_ledger
from hpo.results.text_table import text_table
from hpo.results.wording import shown
from infra.errors import one_line
from infra.storage import JOURNAL, Storage
from model.errors import InputError
from model.method import DEFAULT_METHOD
from trainables import files

RETRAININGS = "confirm"

_DETAILS = "method", "trials", "completed", "best", "objective", "score", "started"


def holds_study(folder: Storage) -> bool:
    has_files = folder.exists(JOURNAL) or folder.exists(files.IMAGES)
    return has_files or bool(copied_parts(folder)) or folder.is_claimed()


def study_names(root: Storage) -> list[str]:
    return [name for name in root.children() if name[0] != "_" and holds_study(root.child(name))]


def with_retrainings(study: Study) -> Iterator[Study]:
    """`hpo confirm` keeps its trainings in a ledger of their own."""
    yield study
    name = f"{study.name}/{RETRAININGS}"
    if "settings" in (ledger := read_ledger(study.root, name)).notes:
        yield Study(study.root, name, ledger, study.root.child(name).is_claimed())


def list_studies(storage: str | Path) -> list[dict[str, Any]]:
    return [_entry(name, storage) for name in study_names(open_root(storage))]


def as_table(entries: list[dict[str, Any]], width: float) -> str:
    names = "name", "state", *_DETAILS
    columns = [[name, *(shown(entry[name]) for entry in entries)] for name in names]
    columns.append(["MB", *(f"{entry['bytes'] / 1e6:.0f}" for entry in entries)])
    problems = [f"{shown(e['name'])}: {shown(e['problem'])}" for e in entries if e["problem"]]
    return "\n".join([text_table(columns, width), *problems])


def _entry(name: str, storage: str | Path) -> dict[str, Any]:
    folder = open_root(storage).child(name)
    entry: dict[str, Any] = {"name": name, "state": "starting", **dict.fromkeys(_DETAILS)}
    entry |= {"bytes": sum(folder.sizes().values()), "problem": None}
    try:
        study = open_study(name, storage)
    except NoStudy:
        return entry if folder.is_claimed() else entry | {"state": "unfinished"}
    except InputError as error:
        return entry | {"state": "damaged", "problem": one_line(error)}
    best, objective = study.best, study.ledger.objective
    started = datetime.datetime.fromtimestamp(study.origin["time"]).astimezone()
    return entry | {
        "state": "running" if study.live else "finished" if study.is_published else "unfinished",
        "method": study.ledger.notes["settings"].get("method", DEFAULT_METHOD),
        "trials": len(study.trials),
        "completed": sum(trial.state == "completed" for trial in study.trials),
        "best": best and best.number,
        "objective": objective,
        "score": best and best.score(objective),
        "started": started.isoformat(timespec="minutes"),
    }
