import dataclasses
import gc
import threading
import weakref
from pathlib import Path

import psutil
import pytest
import torch

from hpo.record.study import claimed, open_root
from hpo.record.trial import Trial
from hpo.settings.study_file import load_config
from hpo.workflows import preparation
from hpo.workflows.checks import check
from infra.errors import StorageUnavailable
from infra.storage.local import LocalStorage
from model.training.trainer import Trainer
from tests.support import study_file
from trainables import files
from trainables.background_writer import BackgroundWriter
from trainables.messages import Assignment, RecordedBest
from trainables.trial_run import TrialRun
from trainables.validation import Validation
from trainables.workbench import Workbench


@pytest.fixture(scope="module")
def prepared(faces, tmp_path_factory):
    """Of a study whose test images are gone: training must never miss them."""
    folder = tmp_path_factory.mktemp("worker")
    config = load_config(study_file(folder, objective="ssim"), data=faces)
    checked = check(config, folder)
    with claimed(open_root(folder), config.name) as study:
        preparation.begin_study(study, checked)
        study.storage.delete([files.TEST_IMAGES])
        inputs = preparation.study_inputs(study, [config.base])
    return Assignment(inputs, "tiny/trials/0", config.base, frozenset([2, 4]))


@pytest.fixture
def assignment(prepared, request):
    return dataclasses.replace(prepared, folder=f"tiny/trials/{request.node.name}")


def folder_of(assignment):
    return Path(assignment.inputs.root, assignment.folder)


def reports(assignment, count, **changes):
    run = TrialRun(dataclasses.replace(assignment, **changes))
    try:
        return [run.next_report() for _ in range(count)]
    finally:
        run.close()


def results(epochs):
    return [(epoch.number, epoch.losses, epoch.scores) for epoch in epochs]


@pytest.fixture
def improving(monkeypatch):
    """Each score is a new best, and takes no time."""
    scores = iter(range(10**6))

    def validate(bench, generators):
        return {"fid": 1, "ssim": next(scores)}, {}, bench.translate(generators)

    monkeypatch.setattr(Workbench, "validate", validate)
    monkeypatch.setattr(Validation, "lpips", lambda self, generated: 0.5)


def test_a_resume_repeats_only_what_follows_the_last_recorded_checkpoint(assignment):
    pausing = dataclasses.replace(assignment, rungs=frozenset([2]), at_rungs="may pause")
    unbroken = reports(pausing, 4)
    assert [sorted(epoch.scores) for epoch in unbroken] == [[], ["fid", "ssim"]] * 2
    assert sorted(Trial(0, {}, {}, "ssim", epochs=tuple(unbroken)).best_scores) == [
        "fid",
        "lpips",
        "ssim",
    ]
    for recorded, repeated in (1, 1), (2, 0), (3, 1):
        resumed = reports(assignment, 4 - recorded, recorded_epochs=recorded)
        assert resumed[0].repeated_epochs == repeated
        assert results(resumed) == results(unbroken[recorded:])


def test_checkpoints_go_by_time_and_not_by_scores(assignment, improving):
    def checkpoints(seconds):
        inputs = dataclasses.replace(assignment.inputs, checkpoint_seconds=seconds)
        reports(assignment, 4, inputs=inputs)
        return sorted(path.name for path in folder_of(assignment).glob("checkpoint*"))

    assert checkpoints(3600) == []
    assert checkpoints(0)[0] == files.checkpoint(1)


def test_no_memory_for_a_checkpoint_costs_only_that_checkpoint(assignment, improving, monkeypatch):
    monkeypatch.setattr(Trainer, "snapshot", lambda self: torch.empty(2**60, dtype=torch.uint8))
    epochs = reports(assignment, 3, rungs=frozenset([2]), at_rungs="may pause")
    assert [epoch.number for epoch in epochs] == [1, 2, 3]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)


SPOILS = [flip_a_byte, Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:999])]


@pytest.mark.parametrize("spoil", SPOILS, ids=["flipped", "missing", "cut"])
def test_a_damaged_checkpoint_gives_way_to_an_earlier_one_or_the_start(assignment, spoil):
    unscored = dataclasses.replace(assignment, scored_epochs=frozenset([4]))
    for recorded in 0, 1:  # Closing a run leaves a checkpoint.
        reports(unscored, 1, recorded_epochs=recorded)
    expected = results(reports(unscored, 1, recorded_epochs=2))
    for repeated, epoch in enumerate([2, 1], 1):
        spoil(folder_of(assignment) / files.checkpoint(epoch))
        resumed = reports(unscored, 1, recorded_epochs=2)
        assert (resumed[0].repeated_epochs, results(resumed)) == (repeated, expected)


@pytest.mark.parametrize("spoil", SPOILS, ids=["flipped", "missing", "cut"])
def test_lost_weights_of_the_recorded_best_are_reported(assignment, improving, spoil):
    reports(assignment, 2)
    resumed = {"recorded_epochs": 2, "best": RecordedBest(2, -1e9)}
    assert reports(assignment, 2, **resumed)[-1].scores_of_best.keys() == {"lpips", "ssim"}
    spoil(folder_of(assignment) / files.weights(2))
    assert reports(assignment, 1, **resumed)[0].kind == "lost_weights"


def test_training_outruns_stalled_storage_and_reports_only_what_is_stored(
    assignment, improving, monkeypatch
):
    write, train_epoch, at_the_end = LocalStorage.write, Trainer.train_epoch, threading.Event()

    def stalled_write(self, key, content):
        assert at_the_end.wait(120), "training waited for storage"
        write(self, key, content)

    def watched_epoch(self):
        if self.epoch == 7:
            at_the_end.set()
        return train_epoch(self)

    monkeypatch.setattr(LocalStorage, "write", stalled_write)
    monkeypatch.setattr(Trainer, "train_epoch", watched_epoch)
    inputs = dataclasses.replace(assignment.inputs, checkpoint_seconds=0)
    config, epochs = dataclasses.replace(assignment.config, epochs=8), []
    run = TrialRun(Assignment(inputs, assignment.folder, config, frozenset(range(1, 9))))
    for _ in range(8):
        epochs.append(run.next_report())
        best = Trial(0, {}, {}, "ssim", epochs=tuple(epochs)).best_epoch
        assert (folder_of(assignment) / files.weights(best.number)).exists()
        assert (folder_of(assignment) / files.samples(len(epochs))).exists()
    run.close()
    assert [epoch.superseded for epoch in epochs[:6]] == [False] + [True] * 5  # Never held.
    assert best.number == 8


def test_the_next_trial_starts_while_a_pause_is_still_being_stored(
    assignment, improving, monkeypatch
):
    write, released, checkpoints = LocalStorage.write, threading.Event(), BackgroundWriter()

    def slow_checkpoints(self, key, content):
        assert "checkpoint" not in key or released.wait(120)
        write(self, key, content)

    monkeypatch.setattr(LocalStorage, "write", slow_checkpoints)
    pausing = dataclasses.replace(assignment, rungs=frozenset([2]), at_rungs="may pause")
    run = TrialRun(pausing, checkpoints)
    assert [run.next_report().number for _ in range(2)] == [1, 2]
    run.close()
    assert not checkpoints.is_idle
    threading.Timer(1, released.set).start()
    promoted = reports(pausing, 1, recorded_epochs=2, checkpoint_due_seconds=120)
    assert promoted[0].repeated_epochs == 0


def test_a_write_that_fails_is_reported_in_place_of_its_epoch(assignment, improving, monkeypatch):
    def full(self, key, content):
        raise StorageUnavailable("the disk is full")

    monkeypatch.setattr(LocalStorage, "write", full)
    first, second = reports(assignment, 2)
    assert (first.number, second.kind) == (1, "storage")


def test_a_damaged_file_of_the_study_is_no_fault_of_the_trial(assignment):
    study = Path(assignment.inputs.root, "damaged")
    study.mkdir()
    (study / files.IMAGES).write_bytes(b"")
    inputs = dataclasses.replace(assignment.inputs, study="damaged")
    assert reports(assignment, 1, inputs=inputs)[0].kind == "storage"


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
        steps.append(weakref.ref(run.training.trainer.step))
        run.close()
        sizes.append(psutil.Process().memory_info().rss)
    gc.collect()
    assert not any(step() for step in steps)
    assert sizes[-1] - sizes[4] < 60 * 2**20  # Each trial holds about 15 MiB.
