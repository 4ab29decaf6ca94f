"""A trial as a folder that works without the study: configuration, weights, ONNX and scores."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.results.configuration import as_yaml
from hpo.results.templating import render
from infra.storage.local import write_atomically
from model.errors import InputError
from model.inference.exports import SCORES_FILE, WEIGHTS_FILE
from model.inference.weights_file import read_generators

FORMAT_VERSION = 1
FILES = {
    "config.yaml",
    WEIGHTS_FILE,
    "sketch_to_photo.onnx",
    "photo_to_sketch.onnx",
    SCORES_FILE,
    "README.md",
}


def load_generators(study: Study, trial: Trial) -> nn.ModuleDict:
    with study.root.borrowed(stored_weights(study, trial)) as path:
        return read_generators(path, torch.device("cpu"))[0]


def stored_weights(study: Study, trial: Trial) -> str:
    key = study.weights_key(trial)
    if key is None or not study.root.exists(key):
        raise InputError(
            f"trial {trial.number} ({trial.state}) has no weights; a study keeps those of trial "
            f"0, of unfinished trials and of its {study.config.keep} best (the setting keep)"
        )
    return key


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
    if not force and json.loads((folder / SCORES_FILE).read_bytes()).get("study_id") != study_id:
        raise InputError(
            f"{folder} holds the export of another study; give a new folder, or --force"
        )


def export_trial(
    study: Study, folder: str | Path, number: int | None = None, force: bool = False
) -> Trial:
    from model.inference.onnx_export import to_onnx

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
    scores = _scores(study, trial)
    contents = {
        "config.yaml": as_yaml(study, trial).encode(),
        WEIGHTS_FILE: study.root.read(stored_weights(study, trial)),
        SCORES_FILE: json.dumps(scores, indent=2).encode(),
        "README.md": render("model_card.md", scores=scores, config=trial.config).encode(),
        **{f"{name}.onnx": graph for name, graph in to_onnx(load_generators(study, trial)).items()},
    }
    _swap_in(folder.resolve(), contents)
    return trial


def _scores(study: Study, trial: Trial) -> dict[str, Any]:
    assert trial.best_epoch
    verdict, test = study.verdict or {}, None
    for side in "winner", "baseline":
        if verdict and verdict[side]["trial"] == trial.number:
            test = verdict[side] | {
                key: verdict[key] for key in ("floor_fid", "protocol", "sentence")
            }
    return {
        "format": FORMAT_VERSION,
        "study": study.name,
        "study_id": study.origin["id"],
        "trial": trial.number,
        "state": trial.state,
        "epoch": trial.best_epoch.number,
        **trial.best_epoch.scores,
        "protocol": study.origin["protocol"],
        "data": study.origin["data"],
        "code": study.ledger.notes["code"],
        "test": test,
        "test_of_these_weights": {
            name: score
            for name, score in study.test_scores.get(trial.number, {}).items()
            if isinstance(score, float)
        },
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
