"""Carries out a plan, with the progress display and the janitor beside it."""

from collections.abc import Callable

from hpo.progress import Progress
from hpo.retention import Janitor
from hpo.search.director import Director
from hpo.study import Study
from hpo.trial import Trial
from infra import stopping
from model.config import ModelConfig
from trainables import files
from trainables.messages import Assignment, StudyInputs

Assign = Callable[[Trial], Assignment]
Engine = Callable[[Director, Assign], None]


def carry_out(
    study: Study, director: Director, inputs: StudyInputs, keep: int | None, engine: Engine
) -> None:
    scored, rungs = study.config.scored_epochs, frozenset(director.plan.asha.rungs)

    def assign(trial: Trial) -> Assignment:
        folder = f"{study.name}/{files.trial_folder(trial.number)}"
        config = ModelConfig(**trial.config)
        return Assignment(inputs, folder, config, scored, rungs, len(trial.epochs), trial.loss)

    progress, janitor = Progress(director), Janitor(study, keep)
    director.listeners += [progress.notice, janitor.notice]
    with progress.shown(), janitor.on_duty():
        if director.has_work():
            engine(director, assign)
        director.close()
    janitor.sweep_all()


def in_this_process(director: Director, assign: Assign) -> None:
    """The engine for one training without Ray."""
    from trainables.trial_run import TrialRun

    while trial := director.next_trial():
        run, going = TrialRun(assign(trial)), True
        try:
            while going:
                stopping.raise_if_requested()
                going = director.hear(trial.number, run.next_report())
        finally:
            run.close()
