"""What the driver knows of a study's test set."""

import contextlib
import functools
import json
import logging

import numpy as np

from hpo.record.study import Study
from hpo.workflows.study_data import load_for_study
from infra.errors import InfraError
from model import tensor_file
from model.data.dataset import Split, people_numbers, read_splits
from model.domains import given_and_wanted
from model.errors import InputError
from model.method import Direction
from model.metrics.distances import frechet_distance
from model.metrics.names import AS_SAVED, WORKING_SIZE
from model.metrics.set_scores import Measures, People
from trainables import files
from trainables.inputs import StudyInputs
from trainables.validation import read_real_features

logger = logging.getLogger(__name__)

FEATURES, SIZES = "test-features.safetensors", "test-sizes.json"


def people_of(split: Split, direction: Direction) -> People:
    sides = (people_numbers(split, domain=domain) for domain in ("sketches", "photos"))
    return People.across(*given_and_wanted(direction, *sides), split.pair_count)


class StoredTestSet:
    def __init__(self, study: Study, inputs: StudyInputs) -> None:
        """`study` may be a confirmation, which has the images of the study in `inputs`."""
        self.study, self.direction = study, inputs.direction
        self.storage = study.root.child(inputs.study)
        self.split = split = read_splits(self.storage.cached(files.TEST_IMAGES))["test"]
        self.names, _ = given_and_wanted(self.direction, split.sketch_names, split.photo_names)
        self.people = people_of(split, self.direction)
        self.features: Measures = {}
        computed_again = contextlib.suppress(FileNotFoundError, InputError, InfraError)
        with computed_again, self.storage.borrowed(FEATURES) as path:
            self.features, _ = tensor_file.read("features", path)

    @property
    def protocol(self) -> str:
        return AS_SAVED if self.sizes else WORKING_SIZE

    @functools.cached_property
    def sizes(self) -> list[tuple[int, int]]:
        """Of the inputs' files. Format 1 did not store them, so they are looked up in its data."""
        if sizes := self._sizes_in(self.split):
            return sizes
        with contextlib.suppress(FileNotFoundError, ValueError):
            return [(width, height) for width, height in json.loads(self.storage.read(SIZES))]
        try:
            test = load_for_study(self.study.config, self.study.root, self.study.ledger).test
            own = self.split
            both = (test.sketches, own.sketches), (test.photos, own.photos)
            if not all(np.array_equal(*images) for images in both):
                raise InputError("its test images have changed")
        except (InputError, InfraError) as error:
            logger.warning(
                "Test scores have the protocol %s, which `hpo evaluate` and `hpo compare` do not "
                "share: %s needs the study's data, and %s",
                WORKING_SIZE,
                AS_SAVED,
                error,
            )
            return []
        self.storage.write(SIZES, json.dumps(sizes := self._sizes_in(test)).encode())
        return sizes

    @functools.cached_property
    def floor_fid(self) -> float:
        """FID falls with the sample count, so it takes no more real images than are generated."""
        others = read_real_features(self.storage.cached(files.REAL_FEATURES))["inception"]
        return frechet_distance(others[: len(self.names)], self.features["inception"])

    def keep_features(self, features: Measures) -> None:
        self.features = features
        self.storage.write(FEATURES, tensor_file.encode("features", features))

    def _sizes_in(self, split: Split) -> list[tuple[int, int]]:
        sizes, _ = given_and_wanted(self.direction, split.sketch_sizes, split.photo_sizes)
        return [(width, height) for width, height in sizes]
