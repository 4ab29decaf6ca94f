"""Every check of a study that needs no cluster."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpo.record.ledger import Ledger
from hpo.record.study import check_name, open_root, open_study, read_ledger
from hpo.record.trial import ranked
from hpo.search.plan import Plan, fixed_plan, search_plan
from hpo.settings.study_config import StudyConfig
from hpo.settings.study_file import changed
from hpo.workflows import study_data
from hpo.workflows.origin import check_comparable, describe_origin
from hpo.workflows.validation import check_no_loss_uses_dino
from infra.tracking.location import tracking_location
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
    ledger = read_ledger(root, check_name(config.name))
    if ledger.begun and config.scheduler.first_rung is None:  # A default may have changed since.
        stored = ledger.notes["origin"]["fixed"]["scheduler.first_rung"]
        config = changed(config, {"scheduler.first_rung": stored})
    data = study_data.load_for_study(config, root, ledger)
    plan = plan or _plan(config, storage, data)
    study_data.check_data_suits(config, plan.models(), data)
    if not ledger.begun:  # A study that release 0.2.0 let begin may finish.
        check_no_loss_uses_dino(config, plan.models())
    origin = describe_origin(root, config, plan.models(), data)
    check_comparable(ledger, config, origin)
    study_data.announce(data)
    if "init" in origin:
        from hpo.workflows.initial_weights import announce_init

        announce_init(origin["init"])
    return Checked(config, data, plan, origin, ledger)


def _plan(config: StudyConfig, storage: str | Path, data: Dataset) -> Plan:
    if config.variants:
        seeds = range(config.seed, config.seed + config.seeds)
        return fixed_plan(config.variant_configs(), seeds, config.budget)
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
            "%s is left out, as some images lack a partner; `hpo data` names them", left_out[0]
        )
    return plan
