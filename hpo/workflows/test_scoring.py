"""Scores finished trials on the test set."""

import dataclasses
import logging
from typing import Any

from hpo.engine.ray_engine import RayEngine
from hpo.record.pretrained_store import provide_weights
from hpo.record.study import Study
from hpo.record.trial import Trial
from model import pretrained
from model.method_import import stored_config
from trainables.inputs import StudyInputs

logger = logging.getLogger(__name__)


def score_test_set(
    study: Study, trials: list[Trial], engine: RayEngine, inputs: StudyInputs
) -> dict[int, dict[str, Any]]:
    """Scores each trial once, on the workers, and keeps the scores in the ledger."""
    wanted = {trial.number: trial for trial in trials}
    if missing := [t for number, t in wanted.items() if number not in study.test_scores]:
        from trainables.final_scoring import score_on_test

        logger.info("Scoring %d models on the test set", len(missing))
        extra = [pretrained.VGG16] if study.origin["data"]["splits"]["test"]["pairs"] else []
        weights = inputs.weights | {name: provide_weights(study.root, name) for name in extra}
        jobs = [(stored_config(trial.config), study.weights_key(trial)) for trial in missing]
        scores = engine.map(score_on_test, dataclasses.replace(inputs, weights=weights), jobs)
        for trial, found in zip(missing, scores, strict=True):
            study.ledger.note(f"test {trial.number}", found)
    return {number: study.test_scores[number] for number in wanted}
