"""A trial as a study file that `hpo train` repeats. It names no place on this machine."""

from pathlib import PurePath
from typing import Any

import yaml

from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.settings.study_file import is_below_data_path
from model import pretrained
from model.method import DEFAULT_METHOD


def as_yaml(study: Study, trial: Trial) -> str:
    settings, model = study.config.model_dump(mode="json"), dict(trial.config)
    written = {
        "method": model.pop("method", DEFAULT_METHOD),
        "direction": model.pop("direction", settings["direction"]),
        "epochs": model.pop("epochs"),
        "seed": model.pop("seed"),
        "model": model,
        "data": _without_locations(settings["data"]),
        "fid_weights": pretrained.without_folder(settings["fid_weights"]),
        # These fix the epochs that are scored, and so which one's weights are kept.
        **{key: settings[key] for key in ("objective", "score_every", "scheduler")},
        "resources": {"cpus": settings["resources"]["cpus"]},
    }
    if init := settings["init"]:
        written["init"] = PurePath(init).name
    if recognition := settings["recognition"]:
        written["recognition"] = {
            role: network
            | {"weights": network["weights"] and pretrained.without_folder(network["weights"])}
            for role, network in recognition.items()
        }
    heading = f"# Trial {trial.number} of the study {study.name}.\n"
    return heading + yaml.safe_dump(written, sort_keys=False, allow_unicode=True)


def _without_locations(data: dict[str, Any]) -> dict[str, Any]:
    """`--data` gives the data. Folders that are named relative to it can stay."""
    named = [path for split in data["folders"].values() for path in split.values()]
    kept = {key: value for key, value in data.items() if key != "path"}
    if not all(map(is_below_data_path, named)):
        kept["folders"] = {}
    if kept.get("pairs"):
        kept["pairs"] = PurePath(kept["pairs"]).name
    return kept
