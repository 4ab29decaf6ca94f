"""`hpo.trainable`: store a study's inputs, and give a Trainable that reads them."""

import dataclasses
import hashlib
import json
import uuid
from pathlib import Path

from hpo.engine.user_code import ship_user_methods
from hpo.record.pretrained_store import provide_weights
from hpo.record.study import claimed, open_root
from hpo.search.plan import fixed_plan
from hpo.settings.study_config import StudyConfig
from hpo.settings.study_file import changed
from hpo.settings.trial_config import TrialConfigs
from hpo.workflows import preparation
from hpo.workflows.checks import check
from model import pretrained
from trainables.tune_trainable import TuneTrainable

FOLDER = "_tune"


def trainable_for(config: StudyConfig, storage: str | Path) -> type[TuneTrainable]:
    plan = fixed_plan({"": config.base}, [config.seed])
    # Under a name of its own, so that no study of ours is consulted or touched.
    checked = check(changed(config, {"name": uuid.uuid4().hex}), storage, plan)
    digest = hashlib.sha256(json.dumps(checked.origin["fixed"]).encode()).hexdigest()[:16]
    root = open_root(storage, config.storage_patience)
    with claimed(root, f"{FOLDER}/{digest}") as study:
        preparation.begin_study(study, dataclasses.replace(checked, config=config))
        inputs = preparation.study_inputs(study, plan.models())
    # Nothing tells which fields the Tuner will search.
    perceptual = {pretrained.RESNET18: provide_weights(root, pretrained.RESNET18)}
    ship_user_methods()
    attributes = {
        "inputs": dataclasses.replace(inputs, weights=inputs.weights | perceptual),
        "score_every": config.score_every,
        "cpus": config.resources.cpus,
        "gpus": config.resources.gpus,
        "configure": TrialConfigs.of(config, checked.origin, "config"),
    }
    return type("Trainable", (TuneTrainable,), attributes)
