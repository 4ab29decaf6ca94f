"""`hpo data`: what a study would find."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hpo.settings.study_file import load_config
from hpo.workflows import study_data
from model.data import loading
from model.data.cyclegan_layout import write_layout
from model.data.dataset import Dataset
from model.data.images import encode_image, grid
from model.data.source import DEMO, DataSource
from model.errors import InputError
from model.outputs import signature_of

logger = logging.getLogger(__name__)

SIDE, COLUMNS = 96, 10


@contextlib.contextmanager
def opened(path: str, **changes: Any) -> Iterator[Dataset]:
    """`changes` are settings of `data`. The dataset's files last as long as the block."""
    source, inputs = _source(path, changes)
    with study_data.opened_data(source) as (root, local):
        yield loading.load_folder(root, local, SIDE, inputs)


@contextlib.contextmanager
def opened_test_files(path: str, **changes: Any) -> Iterator[Dataset]:
    """For reading `test.sketch_files` and `test.photo_files` one by one."""
    with study_data.opened_data(_source(path, changes)[0]) as (root, local):
        yield loading.load_test_files(root, local)


def write_split(dataset: Dataset, path: str, folder: Path, force: bool) -> None:
    if folder.resolve().is_relative_to(Path(path).expanduser().resolve()) and path != DEMO:
        raise InputError(f"{folder} would become part of the data in {path}; give another folder")
    logger.info("Wrote %d images to %s", write_layout(dataset, folder, force), folder)


def _source(path: str, changes: dict[str, Any]) -> tuple[DataSource, str]:
    source, inputs = DataSource(path), "sketches"
    if Path(path).suffix.lower() in (".yaml", ".yml"):
        config = load_config(path)
        source, inputs = config.data, study_data.input_domain(config)
    given = {name: value for name, value in changes.items() if value is not None}
    return dataclasses.replace(source, **given), inputs


def as_json(dataset: Dataset) -> dict[str, Any]:
    """Splits are as found on disk; `held_out` names the sketches that a study validates on."""
    found = {
        name: [split]
        for name, split in dataset.splits.items()
        if split.sketch_names or split.photo_names
    }
    if dataset.validation_is_carved:
        found["train"] += found.pop("validation")
    splits = {
        name: {
            "sketches": sum(len(part.sketches) for part in parts),
            "photos": sum(len(part.photos) for part in parts),
            "pairs": sorted(pair for part in parts for pair in part.pairs),
        }
        for name, parts in found.items()
    }
    return {
        "splits": splits,
        "roles": [{"role": role, "found": place} for role, place in dataset.roles],
        "held_out": dataset.validation.sketch_names,
        "fingerprint": dataset.fingerprint,
        "synthetic": dataset.synthetic,
    }


def as_fields(dataset: Dataset) -> dict[str, str]:
    fields = dict(dataset.roles)
    for name, split in dataset.splits.items():
        fields[name] = (
            f"{len(split.sketches)} sketches, {len(split.photos)} photos, {split.pair_count} pairs"
        )
        alone = split.without_partner
        if alone and split.pair_count:
            fields[name] += (
                f"; without a partner: {', '.join(alone[:5])}{', ...' * (len(alone) > 5)}"
            )
    if dataset.validation_is_carved:
        fields["validation"] += " (held out of the training folders)"
    return fields | {"fingerprint": dataset.fingerprint + " (synthetic faces)" * dataset.synthetic}


def preview(dataset: Dataset) -> bytes:
    blank = np.full((COLUMNS, SIDE, SIDE, 3), 255, np.uint8)
    rows = [
        images for s in dataset.splits.values() for images in (s.sketches, s.photos) if len(images)
    ]
    return encode_image(
        grid(np.concatenate([images[:COLUMNS], blank])[:COLUMNS] for images in rows),
        signature=signature_of("data"),
    )
