import dataclasses
import gc
import math
import weakref

import psutil
import pytest
import torch

from hpo.record.study import claimed, open_root
from hpo.settings.study_file import load_config
from hpo.workflows import preparation
from hpo.workflows.checks import check
from model.training.trainer import Trainer
from tests.support import study_file
from trainables import files
from trainables.messages import Assignment
from trainables.trial_run import TrialRun


@pytest.fixture(scope="module")
def assignment(faces, tmp_path_factory):
    """Of a study whose test images are gone: training must never miss them."""
    folder = tmp_path_factory.mktemp("worker")
    config = load_config(study_file(folder, objective="ssim"), data=faces)
    checked = check(config, folder)
    with claimed(open_root(folder), config.name) as study:
        preparation.begin_study(study, checked)
        study.storage.delete([files.TEST_IMAGES])
        inputs = preparation.study_inputs(study, [config.base])
    return Assignment(
        inputs, "tiny/trials/0", config.base, frozenset([2, 4]), frozenset(), 0, math.inf
    )


def reports(assignment, count, **changes):
    run = TrialRun(dataclasses.replace(assignment, **changes))
    try:
        return [run.next_report() for _ in range(count)]
    finally:
        run.close()


def test_a_resume_repeats_only_what_follows_the_last_recorded_checkpoint(assignment):
    unbroken = reports(assignment, 4)
    assert [sorted(epoch.scores) for epoch in unbroken] == [[], ["fid", "ssim"]] * 2
    for recorded, repeated in (1, 1), (2, 0), (3, 1):
        resumed = reports(assignment, 4 - recorded, recorded_epochs=recorded)
        assert resumed[0].repeated_epochs == repeated
        assert [(e.number, e.losses, e.scores) for e in resumed] == [
            (e.number, e.losses, e.scores) for e in unbroken[recorded:]
        ]


def test_divergence_and_exhausted_memory_are_reported_and_bugs_are_raised(assignment, monkeypatch):
    (report,) = reports(assignment, 1, config=dataclasses.replace(assignment.config, alpha=1e39))
    assert report.kind == "diverged"
    monkeypatch.setattr(Trainer, "train_epoch", lambda self: torch.empty(2**60, dtype=torch.uint8))
    assert reports(assignment, 1)[0].kind == "out_of_memory"
    monkeypatch.setattr(Trainer, "train_epoch", lambda self: torch.empty(-1))
    with pytest.raises(RuntimeError):
        reports(assignment, 1)


def test_memory_is_flat_over_many_trials_in_one_worker(assignment):
    config, sizes, steps = dataclasses.replace(assignment.config, width=16), [], []
    for _ in range(25):
        run = TrialRun(dataclasses.replace(assignment, config=config))
        run.next_report()
        steps.append(weakref.ref(run.trainer.step))
        run.close()
        sizes.append(psutil.Process().memory_info().rss)
    gc.collect()
    assert not any(step() for step in steps)
    assert sizes[-1] - sizes[4] < 60 * 2**20  # Each trial holds about 15 MiB.
