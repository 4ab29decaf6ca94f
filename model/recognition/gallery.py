"""`hpo match`: ranks a folder of photos for each sketch, reading each photo once."""

import collections
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from model.data.folders import images_at, read_each
from model.data.pairing import same_people
from model.errors import InputError
from model.inference.translator import Translator
from model.inference.weights_file import read_recognisers
from model.recognition.matching import Embedded, Faces, match_curve, rank_scores, similarities
from model.training.epoch_plan import PHOTO, SKETCH
from model.training.precision import best_device, full_precision

FILES_PER_BATCH = 64
MOST_COMPARISONS = 100_000_000


@dataclass(frozen=True)
class Matches:
    ranked: dict[str, list[str]]
    """For each sketch the photos, best first, named by their paths below the two folders."""
    scores: dict[str, float]
    """Rank-1, -5 and -10, over the sketches whose names say who they show."""
    problems: list[str]
    """A message for each file that was left out."""


def match_files(model: Translator, sketches: Path, gallery: Path, top: int | None) -> Matches:
    if top is not None and top < 1:
        raise InputError(f"--top is {top}; it must be 1 or more")
    (sketch_files, sketch_base), (photo_files, photo_base) = images_at(sketches), images_at(gallery)
    if len(sketch_files) * len(photo_files) > MOST_COMPARISONS:
        raise InputError(
            f"{len(sketch_files):,} sketches times {len(photo_files):,} photos is over "
            f"{MOST_COMPARISONS:,}, the limit; match fewer sketches at a time"
        )
    with full_precision():
        recognisers = read_recognisers(model.weights, best_device())
    problems: list[str] = []

    def embedded(files: list[Path], domain: int, used: list[Path]) -> Iterator[Embedded]:
        for start in range(0, len(files), FILES_PER_BATCH):
            read, failed = read_each(model.read_resized, files[start : start + FILES_PER_BATCH])
            problems.extend(failed.values())
            used += read
            if read:
                faces = Faces(np.stack(list(read.values())), domain, recognisers)
                yield faces.in_both_domains(model.generators)
        if not used:
            raise InputError(f"none of the {len(files)} images can be used: {problems[-1]}")

    rows: list[Path] = []
    columns: list[Path] = []
    batches = list(embedded(sketch_files, SKETCH, rows))
    queries = {way: torch.cat([batch.pop(way) for batch in batches]) for way in list(batches[0])}
    found: dict[str, np.ndarray] = collections.defaultdict(
        lambda: np.empty((len(rows), len(photo_files)), np.float32)
    )
    for photos in embedded(photo_files, PHOTO, columns):
        for way, block in similarities(queries, photos).items():
            found[way][:, len(columns) - block.shape[1] : len(columns)] = block
    found = {way: matrix[:, : len(columns)] for way, matrix in found.items()}

    names = np.array([path.relative_to(photo_base).as_posix() for path in columns], object)
    ranked = {
        path.relative_to(sketch_base).as_posix(): names[
            np.argsort(-row, kind="stable")[:top]
        ].tolist()
        for path, row in zip(rows, found["fused"], strict=True)
    }
    is_same = same_people(rows, columns)
    known = is_same.any(1)
    curves = {way: match_curve(found[way][known], is_same[known]) for way in found if known.any()}
    return Matches(ranked, rank_scores(curves), problems)
