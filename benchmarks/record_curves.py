"""Records validation FID by epoch for random configurations of a study's space, for `search`.

Row 0 is the paper's configuration. Rows are appended as they finish, and a new run goes on.
"""

import argparse
import contextlib
import csv
import functools
import math
import multiprocessing
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import torch

from hpo.settings.study_file import load_config
from model import pretrained
from model.data.loading import load_dataset
from model.errors import Diverged
from model.inference.translation import translate_pixels
from model.method import Method
from model.metrics.distances import frechet_distance
from model.metrics.inception import InceptionFeatures
from model.training.perceptual import PerceptualFeatures
from model.training.precision import best_device
from model.training.trainer import Trainer
from search_spaces.quantiles import value_at


class Recorder:
    def __init__(self, study: str, data: str) -> None:
        torch.set_num_threads(1)
        config, self.device = load_config(study, data=data), best_device()
        self.data = load_dataset(config.data, config.base.image_size)
        self.space = config.search_space(self.data.train.fully_paired)
        self.inception = InceptionFeatures(pretrained.weights_file(config.fid_weights), self.device)
        self.real = self.inception(self.data.reference_photos)
        self.perceptual = PerceptualFeatures(
            pretrained.weights_file(pretrained.RESNET18), self.device
        )

    def row(self, number: int) -> dict[str, str]:
        space, random = self.space, np.random.default_rng(number)
        params = space.draw(lambda _, distribution: value_at(random.random(), distribution))
        config = space.config(params) if number else space.base.baseline()
        row = {name: float(getattr(config, name)) for name in sorted(space.distributions)}
        epochs = range(1, config.epochs + 1)
        row |= {f"epoch_{epoch}": math.nan for epoch in epochs}
        row |= {f"epoch_{epoch}": fid for epoch, fid, _ in self.validations(config, epochs)}
        return {name: f"{value:.5g}" for name, value in row.items()}

    def validations(
        self, config: Method, scored: Collection[int]
    ) -> Iterator[tuple[int, float, np.ndarray]]:
        """Each scored epoch with its FID and its photos, until the training diverges."""
        train = self.data.train
        trainer = Trainer(config, train.sketches, train.photos, self.device, self.perceptual)
        with contextlib.suppress(Diverged):
            for epoch in range(1, config.epochs + 1):
                trainer.train_epoch()
                if epoch in scored:
                    generator = trainer.generators()["sketch_to_photo"]
                    photos = translate_pixels(generator, self.data.validation.sketches)
                    yield epoch, frechet_distance(self.inception(photos), self.real), photos


_recorder = functools.cache(Recorder)


def record(study: str, data: str, number: int) -> dict[str, str]:
    return _recorder(study, data).row(number)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", default=str(Path(__file__).with_name("curves") / "quick.yaml"))
    parser.add_argument("--data", required=True)
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    done = len(options.to.read_text().splitlines()) - 1 if options.to.exists() else 0
    work = functools.partial(record, options.study, options.data)
    with multiprocessing.get_context("spawn").Pool(options.workers) as pool:
        for row in pool.imap(work, range(done, options.rows)):
            with options.to.open("a", newline="") as file:
                writer = csv.DictWriter(file, list(row), lineterminator="\n")
                if file.tell() == 0:
                    writer.writeheader()
                writer.writerow(row)


if __name__ == "__main__":
    main()
