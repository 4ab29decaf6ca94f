"""A trial as a folder that works without the study: configuration, weights, ONNX and scores."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hpo.record.stored_files import check_winner
from hpo.record.stored_scores import protocol_of
from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.results.configuration import as_yaml
from hpo.results.templating import render
from hpo.results.trained import onnx_graphs, stored_weights
from infra.storage.local import write_atomically
from model.errors import InputError
from model.inference.exports import SCORES_FILE, WEIGHTS_FILE, read_scores
from model.method_import import method_name
from model.size import shown_size, width_and_height

FORMAT_VERSION = 1
FILES = {
    "config.yaml",
    WEIGHTS_FILE,
    "sketch_to_photo.onnx",
    "photo_to_sketch.onnx",
    SCORES_FILE,
    "README.md",
}


def check_replaceable(folder: Path, study_id: str | None, force: bool) -> None:
    """Only an export is ever replaced, and another study's only when that is asked for."""
    if "://" in str(folder) or str(folder).startswith("s3:"):
        raise InputError("--to must be a folder on this machine")
    if not folder.exists():
        return
    names = (
        {path.name for path in folder.iterdir()} - {".DS_Store"}
        if folder.is_dir()
        else {folder.name}
    )
    if not names:
        return
    if not {WEIGHTS_FILE, SCORES_FILE} <= names <= FILES:
        raise InputError(
            f"{folder} holds {min(names - FILES or names)} and is no mere export; give a new folder"
        )
    if not force and read_scores(folder).get("study_id") != study_id:
        raise InputError(
            f"{folder} holds the export of another study; give a new folder, or --force"
        )


def export_trial(
    study: Study, folder: str | Path, number: int | None = None, force: bool = False
) -> Trial:
    if number is not None and not 0 <= number < len(study.trials):
        raise InputError(
            f"there is no trial {number}; {study.name} has 0 to {len(study.trials) - 1}"
        )
    trial = study.best if number is None else study.trials[number]
    if trial is None:
        raise InputError(
            f"{study.name} has no completed trial yet; --trial N exports an unfinished one"
        )
    folder = Path(folder).expanduser()
    check_replaceable(folder, study.origin["id"], force)
    if number is None:
        check_winner(study)
    scores = _scores(study, trial)
    graphs, size = onnx_graphs(study, trial), trial.config["image_size"]
    card = render(
        "model_card.md",
        scores=scores,
        epochs=trial.config["epochs"],
        size=shown_size(size),
        sides=width_and_height(size),
        graphs=list(graphs),
    )
    contents = {
        "config.yaml": as_yaml(study, trial).encode(),
        WEIGHTS_FILE: study.root.read(stored_weights(study, trial)),
        SCORES_FILE: json.dumps(scores, indent=2).encode(),
        "README.md": card.encode(),
        **{f"{name}.onnx": graph for name, graph in graphs.items()},
    }
    _swap_in(folder.resolve(), contents)
    return trial


def _scores(study: Study, trial: Trial) -> dict[str, Any]:
    assert trial.best_epoch
    own = study.test_scores.get(trial.number, {})
    verdict, test = study.verdict or {}, None
    for side in "winner", "baseline":
        if verdict and verdict[side]["trial"] == trial.number:
            test = verdict[side] | {
                key: verdict[key]
                for key in ("floor_fid", "protocol", "sentence", "intervals_cover")
            }
    return {
        "format": FORMAT_VERSION,
        "study": study.name,
        "study_id": study.origin["id"],
        "method": method_name(trial.config),
        "direction": study.config.direction,
        "trial": trial.number,
        "state": trial.state,
        "epoch": trial.best_epoch.number,
        **trial.best_epoch.scores,
        "protocol": study.origin["protocol"],
        "data": study.origin["data"],
        "code": study.ledger.notes["code"],
        "later_code": study.ledger.notes.get("later code", []),
        "init": study.origin.get("init"),
        "test": test,
        "test_of_these_weights": {
            name: score for name, score in own.items() if isinstance(score, float)
        },
        "test_protocol": protocol_of(own) if own else None,
    }


def _swap_in(folder: Path, contents: dict[str, bytes]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    try:
        for name, content in contents.items():
            write_atomically(staging / "new" / name, content)
        if folder.exists():
            folder.rename(staging / "old")
        (staging / "new").rename(folder)
    finally:
        if (staging / "old").exists() and not folder.exists():
            (staging / "old").rename(folder)
        shutil.rmtree(staging)
