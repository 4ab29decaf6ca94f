"""`hpo repair`: salvage a damaged study, so that the next run trains what was lost."""

import functools
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hpo.record.journal_lines import read_lines
from hpo.record.ledger import Ledger
from hpo.record.repair import Notes, Repair
from hpo.record.salvage import Salvage
from hpo.record.study import check_name, no_study, open_root, read_ledger
from hpo.record.trial import BASELINE, Trial, ranked
from hpo.search.plan import Plan, fixed_plan, search_plan
from hpo.settings.study_config import StudyConfig
from hpo.settings.trial_config import is_fully_paired
from infra.errors import JournalDamaged
from infra.storage import Storage
from model.errors import InputError
from model.method_import import MethodNotGiven, stored_config
from trainables import files


def repair_study(name: str, storage: str | Path) -> list[str]:
    """Returns what was done, a sentence each. A sound study is left as it is."""
    root, name = open_root(storage), check_name(name)
    if name not in root.children():
        raise no_study(root, name)
    done = Repair(root, name, functools.partial(_lost_origin, root, name), _lost_start).run()
    if "confirm" in root.child(name).children():
        ledger = read_ledger(root, name)
        origin = ledger.notes.get("origin")
        origin = origin and origin | {"id": f"{origin['id']}c"}
        start = functools.partial(_lost_retraining, ledger.trials)
        done += Repair(root, f"{name}/confirm", lambda _: origin, start).run()
    return done


def _lost_origin(root: Storage, name: str, notes: Notes) -> dict[str, Any] | None:
    try:
        confirmation = root.child(f"{name}/confirm").read_journal()
    except JournalDamaged as damage:
        confirmation = damage.surviving
    if origin := Salvage(read_lines(confirmation)).notes.get("origin"):
        return origin | {"id": origin["id"].removesuffix("c")}
    try:
        return _origin_from_data(root, name, notes) if "settings" in notes else None
    except MethodNotGiven:
        raise
    except InputError, FileNotFoundError:
        return None


def _origin_from_data(root: Storage, name: str, notes: Notes) -> dict[str, Any] | None:
    """Only if the data is still what the study stored."""
    import numpy as np

    from hpo.workflows.origin import describe_origin
    from hpo.workflows.study_data import load_for_study
    from model.data.dataset import read_splits

    config = StudyConfig.model_validate(notes["settings"])
    data = load_for_study(config, root, Ledger(b""))
    for key in files.IMAGES, files.TEST_IMAGES:
        for split, stored in read_splits(root.child(name).cached(key)).items():
            for domain in "sketches", "photos":
                if not np.array_equal(getattr(stored, domain), getattr(data.splits[split], domain)):
                    return None
    origin = describe_origin(root, config, _plan(config, data.train.fully_paired).models(), data)
    return origin | {"id": uuid.uuid4().hex, "time": time.time(), "objective": config.objective}


def _lost_start(
    notes: Notes, earlier: Sequence[Trial], stored: dict[str, Any] | None
) -> dict[str, Any] | None:
    """Without a stored configuration, the plan's next proposal takes the place."""
    if "settings" not in notes:
        return None
    plan = _plan(StudyConfig.model_validate(notes["settings"]), is_fully_paired(notes["origin"]))
    if stored:
        queued = (each for each in plan.queued if each.config == stored_config(stored))
        if not (proposal := next(queued, None)):
            searched = plan.space.distributions if plan.space else {}
            return {"params": {name: stored[name] for name in searched}, "config": stored}
    elif plan.space or plan.unstarted(earlier):
        proposal = plan.propose(earlier)
    else:
        return None
    config = stored or proposal.config.as_dict()
    return {"params": proposal.params, "config": config, "label": proposal.label}


def _lost_retraining(
    searched: Sequence[Trial], _notes: Notes, _earlier: Sequence[Trial], stored: Notes | None
) -> dict[str, Any] | None:
    """Without a stored configuration, `hpo confirm` starts it and the later ones anew."""
    for trial in ranked(searched):
        if stored and trial.config.items() <= (stored | {"seed": trial.config["seed"]}).items():
            label = f"trial {trial.number}" if trial.number else BASELINE
            return {"params": {}, "config": stored, "label": label}
    return None


def _plan(config: StudyConfig, paired: bool) -> Plan:
    if config.variants:
        return fixed_plan(config.variant_configs(), range(config.seed, config.seed + config.seeds))
    return search_plan(config, paired)
