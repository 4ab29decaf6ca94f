"""Loads the data of a study, and checks that it suits the study."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from hpo.record.ledger import Ledger
from hpo.settings.study_config import StudyConfig
from infra.environment import is_ray_job
from infra.storage import Storage, on_this_machine
from model.data.dataset import Dataset
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.errors import InputError
from model.method import Method
from model.size import Size


def load_data(source: DataSource, size: Size) -> Dataset:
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


def load_for_study(config: StudyConfig, root: Storage, ledger: Ledger) -> Dataset:
    return load_data(config.data, config.base.image_size)


def describe_data(config: StudyConfig, data: Dataset) -> dict[str, Any]:
    """For the ledger, from where reports and exports take it."""
    return {
        "fingerprint": data.fingerprint,
        "synthetic": data.synthetic,
        "aligned": config.data.align,
        "splits": {
            name: {"sketches": len(s.sketches), "photos": len(s.photos), "pairs": s.pair_count}
            for name, s in data.splits.items()
        },
    }


def check_data_suits(config: StudyConfig, models: Iterable[Method], data: Dataset) -> None:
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
