"""Checks a study against its data, and puts all that workers need into storage."""

import dataclasses
import importlib.metadata
import os
import time
import uuid
from collections.abc import Iterable
from typing import Any

from hpo.config import StudyConfig
from hpo.ledger import Ledger
from hpo.networks import describe_recognition, local_weights, provide_weights, weights_needed
from hpo.study import Study
from infra.environment import is_ray_job
from infra.storage import Storage, on_this_machine
from model import pretrained, tensor_file
from model.config import ModelConfig
from model.data.dataset import Dataset, encode_splits
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.errors import InputError
from trainables import PACKAGES, ROOT, files
from trainables.messages import StudyInputs


class Incomparable(InputError):
    def __init__(self, name: str, changes: str) -> None:
        super().__init__(
            f"the study {name} exists, and its scores would not be comparable: {changes}. "
            "Undo that, or give a new --name"
        )
        self.changes = changes


def load_data(source: DataSource, size: int) -> Dataset:
    path = source.path and on_this_machine(source.path)
    folders = {
        split: {domain: on_this_machine(folder) for domain, folder in named.items()}
        for split, named in source.folders.items()
    }
    try:
        return load_dataset(dataclasses.replace(source, path=path, folders=folders), size)
    except InputError as error:
        message = str(error).replace(path or "", source.path or "")
        if is_ray_job() and message.startswith("there is no folder"):
            message += "; a job sees only the cluster's files, so use s3:// or `hpo submit`"
        raise InputError(message) from error


def check_data_suits(config: StudyConfig, models: Iterable[ModelConfig], data: Dataset) -> None:
    train = data.train
    if not train.fully_paired and (needs := [name for m in models for name in m.paired_losses]):
        alone = [*train.sketch_names[train.pair_count :], *train.photo_names[train.pair_count :]]
        raise InputError(
            f"{needs[0]} compares each sketch with the photo of the same person, and {len(alone)} "
            f"training images have no partner by name ({', '.join(alone[:3])}); pair them or "
            "set it to 0"
        )
    if config.objective != "fid" and data.validation.pair_count < 2:
        raise InputError(f"objective {config.objective} needs paired validation images; use fid")
    if config.recognition_in_use and data.validation.pair_count < 2:
        raise InputError("recognition needs validation sketches that pair with photos by name")


def describe_origin(
    root: Storage, config: StudyConfig, models: list[ModelConfig], data: Dataset
) -> dict[str, Any]:
    fid_weights = local_weights(root, config.fid_weights)
    recognition = describe_recognition(root, config, models)
    counts = {"generated": len(data.validation.sketches), "real": len(data.reference_photos)}
    protocol = pretrained.protocol(
        config.fid_weights, fid_weights, config.base.image_size, **counts
    )
    return {
        "fixed": {
            **config.comparability(),
            "data": data.fingerprint,
            "fid_weights": protocol["fid_weights_sha256"],
            "variants": bool(config.variants),
            **{f"recognition.{role}": network for role, network in recognition.items()},
        },
        "protocol": protocol | recognition,
        "data": {
            "fingerprint": data.fingerprint,
            "synthetic": data.synthetic,
            "aligned": config.data.align,
            "splits": {
                name: {"sketches": len(s.sketches), "photos": len(s.photos), "pairs": s.pair_count}
                for name, s in data.splits.items()
            },
        },
    }


def check_comparable(ledger: Ledger, config: StudyConfig, origin: dict[str, Any]) -> None:
    if not ledger.begun:
        return
    before, after = ledger.notes["origin"]["fixed"], origin["fixed"]
    changes = [
        f"{name} was {before.get(name, 'off')} and is now {after.get(name, 'off')}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    for trial in ledger.trials if config.variants else ():
        now = config.variant_configs().get(trial.label)
        if now and ModelConfig(**trial.config) != dataclasses.replace(
            now, seed=trial.config["seed"]
        ):
            changes.append(f"variants.{trial.label} has changed")
    if changes:
        raise Incomparable(config.name, "; ".join(dict.fromkeys(changes)))


def begin_study(study: Study, config: StudyConfig, data: Dataset, origin: dict[str, Any]) -> None:
    """The files go first, so that a ledger with an origin has them."""
    if not study.ledger.begun:
        from model.metrics.inception import InceptionFeatures
        from model.precision import best_device

        inception = InceptionFeatures(local_weights(study.root, config.fid_weights), best_device())
        features = {"photos": inception(data.reference_photos)}
        study.storage.write(files.REAL_FEATURES, tensor_file.encode("features", features))
        study.storage.write(
            files.IMAGES, encode_splits(train=data.train, validation=data.validation)
        )
        study.storage.write(files.TEST_IMAGES, encode_splits(test=data.test))
        study.ledger.begin(
            study.name, config.objective, id=uuid.uuid4().hex, time=time.time(), **origin
        )
    note_settings(study, config)


def note_settings(study: Study, config: StudyConfig) -> None:
    study.ledger.note("code", code_version())
    study.ledger.note("settings", config.as_written())


def study_inputs(study: Study, models: Iterable[ModelConfig]) -> StudyInputs:
    config = study.config
    # An unfinished trial may come from a space that has been changed since.
    unfinished = [ModelConfig(**trial.config) for trial in study.trials if not trial.finished]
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
    )


def code_version() -> dict[str, str]:
    """A digest of the source serves a checkout, a wheel and a Ray job alike."""
    sources = sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    libraries = {name: importlib.metadata.version(name) for name in ("torch", "ray", "optuna")}
    return {"source": pretrained.digest(*sources), **libraries}
