"""`hpo enqueue` and `hpo stop`: check a request here, and leave it for the study's driver."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.record.requests import Request, send
from hpo.record.study import Study, open_study
from hpo.settings.trial_config import TrialConfigs
from hpo.workflows.networks import describe_recognition
from model.errors import InputError


def enqueue_trial(name: str, storage: str | Path, fields: Mapping[str, Any]) -> Study:
    """Fields that are not given are as under `model`, or else the baseline's."""
    study = open_study(name, storage)
    if study.config.variants:
        raise InputError(f"{study.name} trains fixed variants; add one to its file and run it")
    if not fields:
        raise InputError("say what to train, as in --set generator_lr=1e-3")
    fields = {key.removeprefix("model."): value for key, value in fields.items()}
    config = TrialConfigs.of(study.config, study.origin, "model")(fields)
    if config.uses_recognisers:
        describe_recognition(study.root, study.config, [config])
    send(study.storage, Request(config.as_dict(), tuple(fields)))
    return study


def stop_trial(name: str, storage: str | Path, number: int) -> Study:
    study = open_study(name, storage)
    if not 0 <= number < len(study.trials):
        raise InputError(f"{study.name} has no trial {number}; `hpo status` lists its trials")
    if study.trials[number].finished:
        raise InputError(f"trial {number} has already ended as {study.trials[number].state}")
    if number == 0 and not study.config.variants:
        raise InputError("trial 0 is the baseline, which every result is compared with")
    send(study.storage, Request(stop=number))
    return study
