"""`hpo train`: one configuration without Ray, as a study of one trial beside its export."""

import dataclasses
import shutil
from pathlib import Path

from hpo.engine.local_engine import run_in_this_process
from hpo.engine.trials import run_trials
from hpo.record.pretrained_store import WEIGHTS_FOLDER
from hpo.record.study import claimed, open_root
from hpo.record.trial import Trial
from hpo.results.export import check_replaceable, export_trial
from hpo.search.director import Director, StudyFailed
from hpo.search.plan import fixed_plan
from hpo.settings.study_config import StudyConfig
from hpo.settings.study_file import changed
from hpo.workflows import preparation
from hpo.workflows.checks import check
from hpo.workflows.origin import Incomparable
from infra import stopping
from model.errors import InputError
from trainables.devices import trains_on_gpu

NAME = "training"


def train_one(config: StudyConfig, folder: Path, force: bool) -> Trial:
    if config.space or config.variants:
        raise InputError("this file describes a study; `hpo train` takes an export's config.yaml")
    check_replaceable(folder, None, force)
    on_gpu = trains_on_gpu(config.resources.gpus)
    folder = folder.resolve()
    scratch = folder.with_name(f"{folder.name}.unfinished")
    if foreign := {path.name for path in scratch.glob("*")} - {NAME, WEIGHTS_FOLDER, ".DS_Store"}:
        raise InputError(
            f"{scratch} is to hold the progress, and has {min(foreign)} in it; give another --to"
        )
    config = changed(config, {"name": NAME, "variants": {NAME: {}}})
    plan = fixed_plan(config.variant_configs(), [config.seed])
    try:
        checked = check(config, scratch, plan)
    except Incomparable as error:
        raise InputError(
            f"{scratch} holds another training ({error.changes}); delete it or give a new --to"
        ) from None
    with stopping.stop_between_writes(), claimed(open_root(scratch), NAME) as study:
        preparation.begin_study(study, checked)
        inputs = preparation.study_inputs(study, plan.models())
        inputs = dataclasses.replace(inputs, on_gpu=on_gpu, threads=config.resources.threads)
        run_trials(study, Director(study.ledger, plan), inputs, None, run_in_this_process)
        if study.best is None:
            raise StudyFailed(f"the training {study.trials[0].state}: {study.trials[0].reason}")
        trial = export_trial(study, folder, force=force)
    shutil.rmtree(scratch)
    return trial
