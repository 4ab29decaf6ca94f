"""A trial as a study file that `hpo train` repeats."""

import yaml

from hpo.record.study import Study
from hpo.record.trial import Trial
from model import pretrained
from model.method import DEFAULT_METHOD


def as_yaml(study: Study, trial: Trial) -> str:
    settings, model = study.config.as_written(), dict(trial.config)
    written = {
        "method": model.pop("method", DEFAULT_METHOD),
        "direction": model.pop("direction", settings["direction"]),
        "epochs": model.pop("epochs"),
        "seed": model.pop("seed"),
        "model": model,
        "data": {key: value for key, value in settings["data"].items() if key != "path"},
        "fid_weights": pretrained.without_folder(settings["fid_weights"]),
        # These fix the epochs that are scored, and so which one's weights are kept.
        **{key: settings[key] for key in ("objective", "score_every", "scheduler")},
        "resources": {"cpus": settings["resources"]["cpus"]},
    }
    if recognition := settings["recognition"]:
        written["recognition"] = {
            role: network
            | {"weights": network["weights"] and pretrained.without_folder(network["weights"])}
            for role, network in recognition.items()
        }
    heading = f"# Trial {trial.number} of the study {study.name}.\n"
    return heading + yaml.safe_dump(written, sort_keys=False, allow_unicode=True)
