"""`quick` of an earlier release against this one: its time, its winner, and other sketches.

Each side runs and confirms with its own code and libraries. This checkout then scores both under
one protocol: the winner's retrainings on the test set, and the winner itself on changed sketches.
"""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.command_inputs import pairs_of
from benchmarks.commands import timed
from benchmarks.sketch_changes import MOVES, STYLES
from benchmarks.timing import print_rows
from hpo.record.study import Study, open_root, open_study, read_ledger
from hpo.results.trained import load_generators
from model import pretrained
from model.data.images import open_image, resized
from model.inference.translation import translate_pixels
from model.metrics.distances import frechet_distance
from model.metrics.evaluator import Evaluator
from model.metrics.protocol import as_saved
from model.training.precision import best_device
from trainables import ROOT
from trainables.validation import Validation

SIDE, CAP_GIB = 64, 8


class HeldOutFaces:
    def __init__(self, data: Path) -> None:
        self.sketches, self.photos = (
            [open_image(path) for path in paths]
            for paths in zip(*pairs_of(data, "test"), strict=True)
        )
        self.evaluator = Evaluator(pretrained.INCEPTION, best_device())
        self.real = self.evaluator.features(self.pixels(self.photos))
        self.scorer = self.scorer_for(self.photos)

    def pixels(self, images: list[Image.Image]) -> np.ndarray:
        return np.stack([resized(image, SIDE) for image in images])

    def scorer_for(self, photos: list[Image.Image]) -> Validation:
        return Validation(self.evaluator, self.real, self.pixels(photos))

    def translated(self, generator: Any, sketches: list[Image.Image]) -> np.ndarray:
        photos = translate_pixels(generator, self.pixels(sketches))
        return as_saved(photos, [sketch.size for sketch in sketches], SIDE)

    def scores(self, generator: Any) -> dict[str, float]:
        photos = self.translated(generator, self.sketches)
        features = self.evaluator.features(photos)
        return {
            "fid": frechet_distance(features["inception"], self.real["inception"]),
            "dino_fd": frechet_distance(features["dino"], self.real["dino"]),
            "lpips": self.scorer.lpips(photos),
            "ssim": self.scorer.ssim(photos),
        }

    def rises(self, generator: Any) -> dict[str, float]:
        """Of LPIPS, under each change."""
        unchanged, rises = self.scorer.lpips(self.translated(generator, self.sketches)), {}
        for name, change in (STYLES | MOVES).items():
            scorer = self.scorer_for([*map(change, self.photos)]) if name in MOVES else self.scorer
            photos = self.translated(generator, [*map(change, self.sketches)])
            rises[name] = scorer.lpips(photos) - unchanged
        return rises | {"mean rise": statistics.fmean(rises.values())}


def winner_scores(storage: Path, test: HeldOutFaces) -> dict[str, Any]:
    study, root = open_study("quick", storage), open_root(storage)
    assert study.best
    retrials = Study(root, "quick/confirm", read_ledger(root, "quick/confirm"), False)
    seeds = [
        test.scores(load_generators(retrials, trial).sketch_to_photo)
        for trial in retrials.trials
        if trial.label == f"trial {study.best.number}"
    ]
    means = {name: statistics.fmean(seed[name] for seed in seeds) for name in seeds[0]}
    rises = test.rises(load_generators(study, study.best).sketch_to_photo)
    return {"winner": study.best.label or study.best.number, **means, **rises}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="that release's checkout, with its own .venv")
    parser.add_argument("--data", type=Path, required=True, help="paired, with a test set")
    parser.add_argument("--scratch", type=Path, required=True, help="a new folder for the studies")
    parser.add_argument("--finalists", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    data, sides = options.data.resolve(), {"now": ROOT}
    if options.earlier:
        sides = {"earlier": options.earlier.resolve()} | sides
    rows: dict[str, dict[str, Any]] = {side: {"release": side} for side in sides}
    for command, line in (  # The searches come one after the other, to meet the same load.
        ("run", f"run quick --data '{data}'"),
        ("confirm", f"confirm quick --finalists {options.finalists}"),
    ):
        for side, checkout in sides.items():
            (folder := options.scratch / side).mkdir(parents=True, exist_ok=command != "run")
            rows[side][f"{command}_s"] = timed(line, folder, CAP_GIB, checkout)["seconds"]
            print(rows[side], file=sys.stderr)
    test = HeldOutFaces(data)
    for side, row in rows.items():
        row |= winner_scores(options.scratch / side / "studies", test)
    print_rows(list(rows.values()), options.json)


if __name__ == "__main__":
    main()
