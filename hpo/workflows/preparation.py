"""Puts all that a checked study's workers need into storage."""

import importlib.metadata
import os
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

from hpo.record.pretrained_store import provide_weights
from hpo.record.stored_files import is_intact
from hpo.record.study import Study
from hpo.settings.study_config import StudyConfig
from hpo.workflows.checks import Checked
from hpo.workflows.networks import weights_needed
from hpo.workflows.origin import check_comparable
from hpo.workflows.validation import encode_real_features
from model import pretrained
from model.data.dataset import encode_splits
from model.method import Method
from model.method_import import stored_config, user_modules
from trainables import PACKAGES, ROOT, files
from trainables.inputs import StudyInputs

INIT_WEIGHTS = "init.safetensors"


def begin_study(study: Study, checked: Checked) -> None:
    """The files go first, so that a ledger with an origin has them. Damaged ones are made anew."""
    config, data = checked.config, checked.data
    check_comparable(study.ledger, config, checked.origin)  # Another driver may have come between.
    contents: dict[tuple[str, str], Callable[[], bytes]] = {
        (files.REAL_FEATURES, "features"): lambda: encode_real_features(study.root, config, data),
        (files.IMAGES, "images"): lambda: encode_splits(
            train=data.train, validation=data.validation
        ),
        (files.TEST_IMAGES, "images"): lambda: encode_splits(test=data.test),
    }
    if config.init:
        from hpo.workflows.initial_weights import init_weights

        contents[INIT_WEIGHTS, "weights"] = init_weights(config).read_bytes
    for (key, kind), encode in contents.items():
        if not (study.ledger.begun and is_intact(study.storage, key, kind)):
            study.storage.write(key, encode())
    if not study.ledger.begun:
        study.ledger.begin(
            study.name, config.objective, id=uuid.uuid4().hex, time=time.time(), **checked.origin
        )
    note_settings(study, config)


def note_settings(study: Study, config: StudyConfig) -> None:
    """`code` is what the study began with, and `later code` each other version that ran it."""
    notes, code = study.ledger.notes, code_version()
    later = notes.get("later code", [])
    if "code" not in notes:
        study.ledger.note("code", code)
    elif code not in (notes["code"], *later):
        study.ledger.note("later code", [*later, code])
    study.ledger.note("settings", config.as_written())


def study_inputs(study: Study, models: Iterable[Method]) -> StudyInputs:
    config = study.config
    # An unfinished trial may come from a space that has been changed since.
    unfinished = [stored_config(trial.config) for trial in study.trials if not trial.finished]
    weights = weights_needed(config, [*models, *unfinished])
    return StudyInputs(
        root=study.root.uri,
        study=study.name,
        s3_endpoint=os.environ.get("AWS_ENDPOINT_URL"),
        patience_seconds=config.storage_patience,
        weights={name: provide_weights(study.root, name) for name in sorted(weights)},
        study_id=study.origin["id"],
        fid_weights=config.fid_weights,
        objective=config.objective,
        recognition=config.recognition_in_use,
        direction=config.direction,
        init=f"{study.name}/{INIT_WEIGHTS}" if config.init else None,
        checkpoint_seconds=60 * config.checkpoint_minutes,
    )


def code_version() -> dict[str, str]:
    """A digest of the source serves a checkout, a wheel and a Ray job alike."""
    sources = sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    sources += sorted(Path(str(module.__file__)) for module in user_modules())
    libraries = {name: importlib.metadata.version(name) for name in ("torch", "ray", "optuna")}
    return {"source": pretrained.digest(*sources), **libraries}
