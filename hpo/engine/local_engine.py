"""Runs trials one after another in this process, without Ray."""

from hpo.engine.trials import Assign
from hpo.search.director import Director
from infra import stopping
from trainables.trial_run import TrialRun


def run_in_this_process(director: Director, assign: Assign) -> None:
    while director.has_work():
        if (trial := director.next_trial()) is None:  # It waits to be tried again.
            stopping.sleep(1)
            continue
        run, going = TrialRun(assign(trial)), True
        try:
            while going:
                stopping.raise_if_requested()
                going = director.on_report(trial.number, run.next_report())
        finally:
            run.close()
