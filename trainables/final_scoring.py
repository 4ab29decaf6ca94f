"""The only code that scores the test set. It runs after the winner is chosen."""

import functools
from typing import Any

import numpy as np

from model.data.dataset import Split, read_splits
from model.inference import read_generators, translate_pixels
from model.metrics.distances import frechet_distance
from model.metrics.evaluation import PAIRED_SCORES
from trainables import files
from trainables.messages import StudyInputs
from trainables.workbench import Workbench, workbench_for


@functools.lru_cache(maxsize=1)
def _test_set(bench: Workbench) -> tuple[Split, np.ndarray]:
    test = read_splits(bench.study.cached(files.TEST_IMAGES))["test"]
    return test, bench.evaluator.features(test.photos)


def score_on_test(inputs: StudyInputs, weights_key: str) -> dict[str, Any]:
    bench = workbench_for(inputs)
    test, real = _test_set(bench)
    with bench.root.borrowed(weights_key) as path:
        generators, _ = read_generators(path, bench.device)
    photos = translate_pixels(generators.sketch_to_photo, test.sketches)
    scores: dict[str, Any] = bench.evaluator.against_set(photos, real)
    # FID falls with the sample count, so the floor has no more real photos than were generated.
    scores["floor_fid"] = frechet_distance(bench.real_features[: len(photos)], real)
    if test.pair_count:
        pairs = photos[: test.pair_count], test.photos[: test.pair_count]
        scores |= {name: bench.evaluator.against_partners(name, *pairs) for name in PAIRED_SCORES}
    return scores
