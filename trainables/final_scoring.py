"""The only code that scores the test set. It runs after the winner is chosen."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from model.data.dataset import read_splits
from model.data.pairing import number_people
from model.domains import given_and_wanted
from model.inference.translation import generator_for, translate_pixels
from model.inference.weights_file import read_generators, read_recognisers
from model.method import Method
from model.metrics.distances import frechet_distance, kernel_distance
from model.recognition.matching import Lineup, rank_scores
from model.recognition.recogniser import Recognisers, untuned_recognisers
from trainables import files
from trainables.inputs import StudyInputs
from trainables.workbench import Workbench, workbench_for


class _TestSet:
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.images = read_splits(bench.study.cached(files.TEST_IMAGES))["test"]
        self.given, self.wanted = given_and_wanted(
            bench.inputs.direction, self.images.sketches, self.images.photos
        )
        self.real_features = bench.evaluator.inception(self.wanted)
        recognises = bench.inputs.recognition and self.images.pair_count
        self.judged = self.lineup(bench.judge) if recognises else None

    def score(self, config: Method, weights: Path) -> dict[str, Any]:
        bench = self.bench
        generators, _ = read_generators(weights, bench.device, config)
        scores = self._quality(
            translate_pixels(generator_for(generators, bench.inputs.direction), self.given)
        )
        # FID falls with the sample count, so the floor has no more real photos than were generated.
        floor = bench.scorer.real_features["inception"][: len(self.given)]
        scores["floor_fid"] = frechet_distance(floor, self.real_features)
        if self.judged:
            own = read_recognisers(weights, bench.device, bench.weights)
            scores |= self._recognition(generators, own) | {"no_synthesis": self.no_synthesis}
        return scores

    @functools.cached_property
    def no_synthesis(self) -> dict[str, Any]:
        """The sketches themselves in the place of generated photos."""
        untuned = untuned_recognisers(self.bench.image_size, self.bench.device, self.bench.weights)
        return self._quality(self.given) | self._recognition(None, untuned)

    def lineup(self, recognisers: Recognisers) -> Lineup:
        test = self.images
        people = number_people(test.photo_names)
        return Lineup(test.sketches[: test.pair_count], test.photos, people, recognisers)

    def _quality(self, photos: np.ndarray) -> dict[str, Any]:
        evaluator, count = self.bench.evaluator, self.images.pair_count
        features = evaluator.inception(photos), self.real_features
        (pairs,) = evaluator.against_partners(self.wanted[:count], [photos[:count]])
        scores = {"fid": frechet_distance(*features), "kid": kernel_distance(*features)}
        return scores | {name: float(values.mean()) for name, values in pairs.items()}

    def _recognition(self, generators: nn.ModuleDict | None, own: Recognisers) -> dict[str, Any]:
        assert self.judged
        curves = self.judged.curves(generators)
        as_in_hpo_match = self.lineup(own).curves(generators)["fused"][0]
        return {**rank_scores(curves), "match_rank1": as_in_hpo_match, "match_curves": curves}


_test_set = functools.lru_cache(maxsize=1)(_TestSet)


def score_on_test(inputs: StudyInputs, config: Method, weights_key: str) -> dict[str, Any]:
    bench = workbench_for(inputs)
    with bench.root.borrowed(weights_key) as path:
        return _test_set(bench).score(config, path)
