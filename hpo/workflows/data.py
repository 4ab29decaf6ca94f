"""`hpo data`: what a study would find."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from hpo.settings.study_file import load_config
from hpo.workflows.study_data import load_data
from model.data.dataset import Dataset
from model.data.images import encode_image, grid
from model.data.source import DataSource
from model.outputs import signature_of

SIDE, COLUMNS = 96, 10


def load(path: str, align: bool) -> Dataset:
    is_study_file = Path(path).suffix.lower() in (".yaml", ".yml")
    source = load_config(path).data if is_study_file else DataSource(path)
    return load_data(dataclasses.replace(source, align=align or source.align), SIDE)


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
        "held_out": dataset.validation.sketch_names,
        "fingerprint": dataset.fingerprint,
        "synthetic": dataset.synthetic,
    }


def as_fields(dataset: Dataset) -> dict[str, str]:
    fields = {}
    for name, split in dataset.splits.items():
        fields[name] = (
            f"{len(split.sketches)} sketches, {len(split.photos)} photos, {split.pair_count} pairs"
        )
        alone = [*split.sketch_names[split.pair_count :], *split.photo_names[split.pair_count :]]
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
