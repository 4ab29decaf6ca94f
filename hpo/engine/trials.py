"""Runs a plan's trials on an engine, with progress, retention and requests beside it."""

import dataclasses
import functools
import time
from collections.abc import Callable

from hpo.engine.progress import Progress
from hpo.record.pretrained_store import provide_weights
from hpo.record.requests import Requests
from hpo.record.retention import Retention
from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.search.asha import Asha
from hpo.search.control import apply_requests
from hpo.search.director import Director
from hpo.search.plan import Plan
from model import pretrained
from model.method_import import stored_config
from trainables import files
from trainables.inputs import StudyInputs
from trainables.messages import Assignment, RecordedBest

Assign = Callable[[Trial], Assignment]
Engine = Callable[[Director, Assign], None]

LONGEST_UPLOAD_SECONDS = 120


def run_trials(
    study: Study, director: Director, inputs: StudyInputs, keep: int | None, engine: Engine
) -> None:
    progress, retention = Progress(director), Retention(study, keep)
    requests = Requests(study.storage)
    director.listeners += [progress.notice, retention.notice]
    director.tick = functools.partial(apply_requests, requests, director)
    assign = functools.partial(assignment_of, study, director.plan, inputs)
    with progress.shown(), retention.on_duty(), requests.watched():
        director.tick()
        while director.has_work():
            engine(director, assign)
            requests.look()  # One may have come during the last epoch.
            director.tick()
        director.close()
    retention.sweep_all()


def assignment_of(study: Study, plan: Plan, inputs: StudyInputs, trial: Trial) -> Assignment:
    config, best = stored_config(trial.config), RecordedBest()
    if trial.best_epoch:
        is_scored = {"lpips", "ssim"} <= trial.best_scores.keys()
        best = RecordedBest(trial.best_epoch.number, trial.loss, is_scored)
    if config.uses_perceptual_features and pretrained.RESNET18 not in inputs.weights:
        key = provide_weights(study.root, pretrained.RESNET18)  # An enqueued trial is the first.
        inputs = dataclasses.replace(inputs, weights=inputs.weights | {pretrained.RESNET18: key})
    asha = plan.asha
    pauses = asha.settings.kind == "promotion" and not trial.label
    if trial.number == 0 and plan.baseline_rung:
        pauses = len(trial.epochs) <= plan.baseline_rung
    return Assignment(
        inputs,
        f"{study.name}/{files.trial_folder(trial.number)}",
        config,
        study.config.scored_epochs,
        frozenset(asha.rungs),
        len(trial.epochs),
        best,
        "may pause" if pauses else "goes on" if trial.label else "may end",
        asha.patience_epochs(trial),
        _checkpoint_due_seconds(trial, asha) if pauses else 0,
    )


def _checkpoint_due_seconds(trial: Trial, asha: Asha) -> float:
    """Never longer than it would take to train the trial again."""
    if len(trial.epochs) not in asha.rungs:
        return 0
    training = sum(epoch.seconds.get("training", 0) for epoch in trial.epochs)
    return max(0, min(training, trial.epochs[-1].time + LONGEST_UPLOAD_SECONDS - time.time()))
