"""Runs a plan's trials on an engine, with the progress display and retention beside it."""

from collections.abc import Callable

from hpo.engine.progress import Progress
from hpo.record.retention import Retention
from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.search.director import Director
from model.method_import import stored_config
from trainables import files
from trainables.inputs import StudyInputs
from trainables.messages import Assignment

Assign = Callable[[Trial], Assignment]
Engine = Callable[[Director, Assign], None]


def run_trials(
    study: Study, director: Director, inputs: StudyInputs, keep: int | None, engine: Engine
) -> None:
    scored, rungs = study.config.scored_epochs, frozenset(director.plan.asha.rungs)

    def assign(trial: Trial) -> Assignment:
        folder = f"{study.name}/{files.trial_folder(trial.number)}"
        config = stored_config(trial.config)
        return Assignment(inputs, folder, config, scored, rungs, len(trial.epochs), trial.loss)

    progress, retention = Progress(director), Retention(study, keep)
    director.listeners += [progress.notice, retention.notice]
    with progress.shown(), retention.on_duty():
        if director.has_work():
            engine(director, assign)
        director.close()
    retention.sweep_all()
