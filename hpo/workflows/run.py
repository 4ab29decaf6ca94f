"""`hpo run`: check everything, claim the study, train, and publish the results."""

import logging
from pathlib import Path

from hpo.engine.ray_engine import RayEngine
from hpo.engine.trials import run_trials
from hpo.record.stored_files import check_winner
from hpo.record.study import Study, claimed, open_root
from hpo.record.trial import ranked
from hpo.results.publication import publish
from hpo.search.director import Director, StudyFailed
from hpo.settings.study_config import StudyConfig
from hpo.workflows.checks import check
from hpo.workflows.preparation import begin_study, study_inputs
from infra import stopping

logger = logging.getLogger(__name__)


def run_study(config: StudyConfig, storage: str | Path) -> Study:
    checked = check(config, storage)
    config, plan = checked.config, checked.plan
    # MLflow takes seconds to import, which bad input need not wait for.
    from hpo.results.mlflow_view import mirrored
    from hpo.workflows.test_scoring import score_test_set

    root = open_root(storage, config.storage_patience)
    with stopping.stop_between_writes(), RayEngine(config.resources, root) as engine:
        if not checked.ledger.begun:  # A study that cannot be placed leaves nothing behind.
            engine.place()
        with claimed(root, config.name) as study:
            verb = "Resuming" if study.ledger.begun else "Starting"
            logger.info("%s the study in %s", verb, study.storage.uri)
            begin_study(study, checked)
            inputs = study_inputs(study, plan.models())
            keep = None if config.variants else config.keep
            with mirrored(study):
                run_trials(study, Director(study.ledger, plan), inputs, keep, engine.run)
                if study.best is None:
                    reasons = (trial.reason for trial in reversed(study.trials) if trial.reason)
                    raise StudyFailed(
                        f"no trial has completed: {next(reasons, 'the budget ran out')}"
                    )
                check_winner(study)
                if config.variants and study.has_test_set:
                    score_test_set(study, ranked(study.trials), engine, inputs)
                publish(study)
    return study
