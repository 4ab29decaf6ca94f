"""`hpo run`: check everything, claim the study, train, and publish the results."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpo import preparation
from hpo.config import StudyConfig
from hpo.ledger import Ledger
from hpo.results.publication import publish
from hpo.search.director import StudyFailed
from hpo.search.plan import Plan, fixed_plan, search_plan
from hpo.study import Study, check_name, claimed, open_root, open_study
from hpo.trial import ranked
from hpo.workers import Workers
from infra import stopping
from infra.tracking_location import tracking_location
from model.data.dataset import Dataset
from model.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checked:
    """A study that has passed every check that needs no cluster. Nothing is written yet."""

    config: StudyConfig
    data: Dataset
    plan: Plan
    origin: dict[str, Any]
    ledger: Ledger


def check(config: StudyConfig, storage: str | Path, plan: Plan | None = None) -> Checked:
    root = open_root(storage)
    tracking_location(root, config.tracking.uri)
    ledger = Ledger(root.child(check_name(config.name)).read_journal())
    data = preparation.load_data(config.data, config.base.image_size)
    plan = plan or _plan(config, storage, data)
    preparation.check_data_suits(config, plan.models(), data)
    origin = preparation.describe_origin(root, config, plan.models(), data)
    preparation.check_comparable(ledger, config, origin)
    return Checked(config, data, plan, origin, ledger)


def _plan(config: StudyConfig, storage: str | Path, data: Dataset) -> Plan:
    if config.variants:
        return fixed_plan(config.variant_configs(), range(config.seed, config.seed + config.seeds))
    earlier = []
    if start := config.start_from:
        earlier = ranked(open_study(start.study, storage).trials)[: start.top]
        if not earlier:
            raise InputError(f"start_from: the study {start.study} has no completed trial")
    plan = search_plan(config, data.train.fully_paired, earlier)
    if config.trials > 2 and not (plan.space and plan.space.distributions):
        raise InputError(
            "space: nothing is searched; add ranges, or train one model with `hpo train`"
        )
    left_out = [name for name, span in config.space.items() if span.if_paired]
    if left_out and data.train.pair_count and not data.train.fully_paired:
        logger.warning(
            "%s is not searched, as some images lack a partner; `hpo data` names them", left_out[0]
        )
    return plan


def run_study(config: StudyConfig, storage: str | Path) -> Study:
    checked = check(config, storage)
    # MLflow takes seconds to import, which bad input need not wait for.
    from hpo.confirmation import score_test_set
    from hpo.results.mlflow_view import mirrored

    root = open_root(storage, config.storage_patience)
    with contextlib.ExitStack() as stack:
        stack.enter_context(stopping.stop_between_writes())
        workers = Workers(config, root, stack)
        if not checked.ledger.begun:  # A study that cannot be placed leaves nothing behind.
            workers.start(checked.plan, checked.origin, [])
        with claimed(root, config.name) as study:
            preparation.check_comparable(study.ledger, config, checked.origin)
            logger.info(
                "%s the study in %s",
                "Resuming" if study.ledger.begun else "Starting",
                study.storage.uri,
            )
            preparation.begin_study(study, config, checked.data, checked.origin)
            inputs = preparation.study_inputs(study, checked.plan.models())
            with mirrored(study):
                workers.carry_out(
                    study, checked.plan, inputs, None if config.variants else config.keep
                )
                if study.best is None:
                    reasons = (trial.reason for trial in reversed(study.trials) if trial.reason)
                    raise StudyFailed(
                        f"no trial has completed: {next(reasons, 'the budget ran out')}"
                    )
                if config.variants and study.has_test_set:
                    score_test_set(study, ranked(study.trials), workers, checked.plan, inputs)
                publish(study)
    return study
