"""Scores finished trials on the test set."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpo.engine.ray_engine import RayEngine
from hpo.record.damage import damaged_study
from hpo.record.pretrained_store import provide_weights
from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.results.score_table import per_image_csv
from hpo.workflows.test_set import StoredTestSet
from model import pretrained, tensor_file
from model.method_import import stored_config
from model.metrics.set_scores import Measures, joined, per_image, set_scores
from model.recognition.matching import rank_scores
from trainables import files
from trainables.final_scoring import StoredModel, measure_rows, recognise
from trainables.inputs import StudyInputs

logger = logging.getLogger(__name__)

PER_IMAGE = "test-scores.csv"
MODELS_PER_JOB, FEWEST_ROWS, MOST_ROWS, USUAL_JOBS = 6, 25, 125, 4
MOST_GROUPS = 40


def score_test_set(
    study: Study, trials: list[Trial], engine: RayEngine, inputs: StudyInputs
) -> dict[int, dict[str, Any]]:
    """Scores each trial's weights once, on the workers. All that it returns has one protocol."""
    test, stored = StoredTestSet(study, inputs), study.test_scores
    marks, missing = {}, {}
    for trial in trials:
        number, key = trial.number, str(study.weights_key(trial))
        marks[number] = {"protocol": test.protocol, "weights_sha256": _digest(study, key)}
        if any(stored.get(number, {}).get(name) != mark for name, mark in marks[number].items()):
            missing[number] = StoredModel(stored_config(trial.config), key)
    if missing:
        logger.info("Scoring %d models on the test set", len(missing))
        networks = {n: provide_weights(study.root, n) for n in (pretrained.DINO, pretrained.VGG16)}
        inputs = dataclasses.replace(
            inputs,
            weights=inputs.weights | networks,
            recognition=inputs.recognition if test.split.pair_count else None,
        )
        models = [*[None] * bool(inputs.recognition), *missing.values()]
        scored = _scored(models, test, engine, inputs)
        shared = {"no_synthesis": next(scored)[0]} if inputs.recognition else {}
        for number, (scores, measures) in zip(missing, scored, strict=True):
            table = per_image_csv(test.names, {f"trial {number}": per_image(measures)})
            study.storage.write(f"{files.trial_folder(number)}/{PER_IMAGE}", table)
            note = scores | shared | marks[number] | {"floor_fid": test.floor_fid}
            study.ledger.note(f"test {number}", note)
    return {number: study.test_scores[number] for number in marks}


def _digest(study: Study, key: str) -> str:
    with contextlib.suppress(FileNotFoundError), study.root.borrowed(key) as path:
        if tensor_file.is_intact("weights", path):
            return pretrained.digest(path)
    raise damaged_study(study.root.uri, study.name, f"{study.root.uri}/{key} is missing or damaged")


def _scored(
    models: list[StoredModel | None], test: StoredTestSet, engine: RayEngine, inputs: StudyInputs
) -> Iterator[tuple[dict[str, Any], Measures]]:
    count = max(len(test.split.sketches), len(test.split.photos))
    step = min(max(-(-count // USUAL_JOBS), FEWEST_ROWS), MOST_ROWS)
    shares = [slice(start, start + step) for start in range(0, count, step)]
    for first in range(0, len(models), MODELS_PER_JOB):
        group, parts, real = models[first : first + MODELS_PER_JOB], [], []
        jobs = [(group, rows, test.sizes[rows], not test.features) for rows in shares]
        for generated, features in engine.map(measure_rows, inputs, jobs):
            parts.append(generated)
            real.append(features)
            logger.info("Measured %d of %d test images", min(len(parts) * step, count), count)
        if not test.features:
            test.keep_features(joined(real))
        matched: Any = [({}, {})] * len(group)
        if inputs.recognition:
            matched = engine.map(recognise, inputs, [(model,) for model in group])
        for own, (hits, curves) in zip(zip(*parts, strict=True), matched, strict=True):
            measures = joined(own) | hits
            scores = _for_the_ledger(set_scores(measures, test.features, test.people))
            if curves:
                scores |= rank_scores(curves) | {"match_curves": curves}
            yield scores, measures


def _for_the_ledger(scores: dict[str, Any]) -> dict[str, Any]:
    """Sums the influence over groups of people, so that a note does not grow with the test set."""

    def grouped(terms: np.ndarray) -> list[float]:
        # RandomState draws alike in every release of NumPy, so all notes have the same groups.
        groups = np.random.RandomState(0).permutation(len(terms)) % MOST_GROUPS
        return [float(f"{total:.6g}") for total in np.bincount(groups, terms)]

    influence = scores["influence"]
    return scores | {
        "influence": {name: grouped(terms) for name, terms in influence.items()},
        "people": min(map(len, influence.values())),
    }
