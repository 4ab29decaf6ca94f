"""Runs a real study without Ray, MLflow or the scoring networks, so that it takes a moment."""

import contextlib

import numpy as np
import pytest

from hpo.engine.local_engine import run_in_this_process
from hpo.engine.trials import run_trials
from hpo.record.stored_files import check_winner
from hpo.record.study import claimed, open_root
from hpo.search.director import Director
from hpo.settings.study_file import load_config
from hpo.workflows import preparation
from hpo.workflows.checks import check
from tests.support import study_file
from trainables import workbench


class Crash(Exception):
    pass


def pixel_distance(bench, generators):
    generated = bench.translate(generators)
    return {"fid": np.abs(generated / 1 - bench.validation.photos).mean().item()}, {}, generated


class InProcess:
    def __init__(self, folder, faces, **settings):
        self.storage, self.folder = folder / "studies", folder / "studies" / "tiny"
        self.config = load_config(study_file(folder, **settings), data=faces)
        self.checked = check(self.config, self.storage)

    def run(self, epochs=None, after_epoch=lambda study: None):
        """With `epochs`, the driver breaks off once it has recorded that many more."""
        workbench._kept.clear()
        with (
            pytest.MonkeyPatch.context() as patch,
            claimed(open_root(self.storage), "tiny") as study,
            contextlib.suppress(Crash),
        ):
            patch.setattr(workbench.Workbench, "validate", pixel_distance)
            patch.setattr(workbench.Workbench, "paired_scores", lambda *_: {})
            preparation.begin_study(study, self.checked)
            director = Director(study.ledger, self.checked.plan)
            start = seen = director.spending.epoch_count

            def listen(_trial):
                nonlocal seen
                if director.spending.epoch_count > seen:
                    seen += 1
                    after_epoch(study)
                    if seen - start == epochs:
                        raise Crash

            director.listeners.append(listen)
            inputs = preparation.study_inputs(study, self.checked.plan.models())
            run_trials(study, director, inputs, self.config.keep, run_in_this_process)
            check_winner(study)
        return study
