"""The only code on a worker that reads the test set. It runs after the winner is chosen."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from model.data.dataset import Split, people_numbers, read_splits
from model.domains import given_and_wanted
from model.inference.translation import generator_for, translate_pixels
from model.inference.weights_file import read_generators, read_recognisers
from model.method import Method
from model.metrics.protocol import as_saved
from model.metrics.set_scores import Measures
from model.recognition.matching import RANKS, Curves, Lineup
from model.recognition.recogniser import Recognisers, untuned_recognisers
from model.training.precision import full_precision
from trainables import files
from trainables.inputs import StudyInputs
from trainables.workbench import Workbench, workbench_for


class StoredModel(NamedTuple):
    """Where None takes its place, the test images pass for their own translations."""

    config: Method
    weights_key: str


@full_precision()
def measure_rows(
    inputs: StudyInputs,
    models: Sequence[StoredModel | None],
    rows: slice,
    sizes: Sequence[tuple[int, int]],
    with_real: bool,
) -> tuple[list[Measures], Measures]:
    """Some test images through several models, so that they share the work on the real ones.

    `sizes` are those of these inputs' files. Without them, outputs are scored as they are.
    """
    bench = workbench_for(inputs)
    test = _test_images(bench)
    given, wanted = given_and_wanted(inputs.direction, test.sketches[rows], test.photos[rows])

    def generated(model: StoredModel | None) -> np.ndarray:
        if model is None or not len(given):
            return given
        with bench.root.borrowed(model.weights_key) as path:
            generators, _ = read_generators(path, bench.device, model.config)
        pixels = translate_pixels(generator_for(generators, inputs.direction), given)
        return as_saved(pixels, sizes, bench.image_size) if sizes else pixels

    partners = wanted[: max(0, test.pair_count - rows.start)]
    measures = bench.evaluator.measure([generated(model) for model in models], partners)
    return measures, bench.evaluator.features(wanted) if with_real else {}


@full_precision()
def recognise(inputs: StudyInputs, model: StoredModel | None) -> tuple[Measures, Curves]:
    """For each sketch whether its person is found, by the judge and as by `hpo match`."""
    bench = workbench_for(inputs)
    generators = None
    if model is None:
        own = untuned_recognisers(bench.image_size, bench.device, bench.weights)
    else:
        with bench.root.borrowed(model.weights_key) as path:
            generators, _ = read_generators(path, bench.device, model.config)
            own = read_recognisers(path, bench.device, bench.weights)
    places = _judged(bench).places(generators)
    found = {f"rank{rank}": places["fused"] <= rank for rank in RANKS}
    found["match_rank1"] = _lineup(bench, own).places(generators)["fused"] == 1
    hits = {name: values.astype(float) for name, values in found.items()}
    return hits, _judged(bench).curves_of(places)


@functools.lru_cache(maxsize=1)
def _test_images(bench: Workbench) -> Split:
    return read_splits(bench.study.cached(files.TEST_IMAGES))["test"]


@functools.lru_cache(maxsize=1)
def _judged(bench: Workbench) -> Lineup:
    return _lineup(bench, bench.judge)


def _lineup(bench: Workbench, recognisers: Recognisers) -> Lineup:
    test = _test_images(bench)
    return Lineup(test.sketches[: test.pair_count], test.photos, people_numbers(test), recognisers)
