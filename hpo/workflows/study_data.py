"""Loads the data of a study, and checks that it suits the study."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hpo.record.ledger import Ledger
from hpo.settings.study_config import StudyConfig
from infra.environment import is_ray_job
from infra.storage import Storage, on_this_machine
from model.data import loading
from model.data.dataset import Dataset, read_splits
from model.data.seen import describe_seen
from model.data.source import DataSource
from model.data.stored_split import change_in_pictures
from model.errors import InputError
from model.method import Method
from model.size import Size
from model.text import printable
from trainables import files

logger = logging.getLogger(__name__)

NOTHING_PAIRS = (
    "no sketch pairs with a photo, so there are no paired scores or losses, and one person may "
    "be on both sides of a split; list the pairs in data.pairs, or set data.paired to false if "
    "they show different people"
)
_SCORES_OF_SETS = "fid", "dino_fd"
_DECIDING_THE_SPLIT = "a_is", "paired", "train_count", "validation_count", "split_seed", "align"


@contextlib.contextmanager
def opened_data(source: DataSource) -> Iterator[tuple[Path, DataSource]]:
    """A folder on this machine that holds the data, and the source in this machine's paths."""
    path, pairs = (
        location and on_this_machine(location) for location in (source.path, source.pairs)
    )
    folders = {
        split: {domain: on_this_machine(folder) for domain, folder in named.items()}
        for split, named in source.folders.items()
    }
    local = dataclasses.replace(source, path=path, folders=folders, pairs=pairs)
    try:
        with loading.opened(local) as root:
            yield root, local
    except InputError as error:
        message = str(error).replace(pairs or "", source.pairs or "")
        message = message.replace(path or "", source.path or "")
        if is_ray_job() and message.startswith(("there is no folder", "there is no file")):
            message += "; a job sees only the cluster's files, so use s3:// or `hpo submit`"
        raise InputError(message) from error


def load_data(source: DataSource, size: Size, inputs: str = "sketches") -> Dataset:
    with opened_data(source) as (root, local):
        return loading.load_folder(root, local, size, inputs)


def input_domain(config: StudyConfig) -> str:
    return "photos" if config.direction == "photo-to-sketch" else "sketches"


def load_for_study(config: StudyConfig, root: Storage, ledger: Ledger) -> Dataset:
    """A study of release 0.2.0 keeps its stored split, as the rules for names have changed."""
    size, before = config.base.image_size, ledger.notes.get("origin", {}).get("data")
    if before is None or "seen" in before:
        return load_data(config.data, size, input_domain(config))
    with contextlib.suppress(InputError):
        data = load_data(config.data, size)
        if data.fingerprint == before["fingerprint"]:
            return data
    storage = root.child(config.name)
    splits = read_splits(storage.cached(files.IMAGES)) | read_splits(
        storage.cached(files.TEST_IMAGES)
    )
    stored = DataSource(**ledger.notes.get("settings", {}).get("data", {}))
    changes = [
        f"data.{name} was {was} and is now {now}"
        for name in (*_DECIDING_THE_SPLIT, "pairs")
        if (was := getattr(stored, name)) != (now := getattr(config.data, name))
    ]
    with opened_data(config.data) as (folder, local):
        change = "; ".join(changes) or change_in_pictures(folder, local, splits)
        if change:
            raise InputError(
                f"the study {config.name} exists, and its scores would not be comparable: its "
                f"data differs, since {change}. Undo that, or give a new --name"
            )
    pairs = sum(split.pair_count for split in splits.values())
    return Dataset(
        splits["train"],
        splits["validation"],
        splits["test"],
        fingerprint=before["fingerprint"],
        synthetic=before["synthetic"],
        validation_is_carved=False,
        aligned=config.data.align,
        paired=False,  # The advice for data without pairs would change the split.
        roles=[("split", f"as stored when the study began, with {pairs} pairs")],
    )


def announce(data: Dataset) -> None:
    """For when every check has passed, since bad input is answered in one line."""
    roles = "; ".join(f"{role}: {place}" for role, place in data.roles)
    logger.info("Data: %s", printable(roles))
    if nothing_pairs(data):
        logger.warning(NOTHING_PAIRS)


def nothing_pairs(data: Dataset) -> bool:
    return data.paired and not any(split.pair_count for split in data.splits.values())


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
        "seen": describe_seen(data),
    }


def check_data_suits(config: StudyConfig, models: Iterable[Method], data: Dataset) -> None:
    train = data.train
    if not train.fully_paired and (needs := [name for m in models for name in m.paired_losses]):
        alone = train.without_partner
        raise InputError(
            f"{needs[0]} compares each sketch with the photo of the same person, and {len(alone)} "
            f"training images have no partner by name ({', '.join(alone[:3])}); pair them or "
            "set it to 0"
        )
    if config.objective not in _SCORES_OF_SETS and data.validation.pair_count < 2:
        raise InputError(f"objective {config.objective} needs paired validation images; use fid")
    if config.recognition_in_use and data.validation.pair_count < 2:
        raise InputError("recognition needs validation sketches that pair with photos by name")
