import shutil

import pytest

from hpo.record import requests
from hpo.record.study import open_study
from hpo.record.trial import STOPPED, ranked
from tests.hpo.in_process import InProcess
from tests.hpo.simulation import Simulation, smooth


@pytest.fixture(scope="module")
def process(tmp_path_factory, faces):
    """Under a budget the baseline does not wait, so the trials train in order."""
    return InProcess(tmp_path_factory.mktemp("control"), faces, trials=3, budget={"minutes": 600})


@pytest.fixture
def control(process, cli):
    """Of a study that was broken off in trial 1."""
    shutil.rmtree(process.folder, ignore_errors=True)
    process.run(epochs=5)
    return lambda command, *more: cli(command, "tiny", "--storage", process.storage, *more)


def test_requests_take_effect_once_however_often_they_are_delivered(process, control, tmp_path):
    ledger = (process.folder / "ledger.jsonl").read_bytes()
    assert "next resumes" in control("enqueue", "--set", "alpha=99", "--set", "flip=true")[1]
    assert control("enqueue", "--set", "model.alpha=99", "--set", "flip=true")[0] == 0
    assert control("stop", "--trial", 1)[0] == 0
    assert (process.folder / "ledger.jsonl").read_bytes() == ledger
    shutil.copytree(process.folder / "requests", tmp_path / "sent")
    for epochs in 1, 4, None, None:  # As if each driver had died before deleting them.
        shutil.copytree(tmp_path / "sent", process.folder / "requests", dirs_exist_ok=True)
        trials = process.run(epochs).trials
    assert [(t.label, t.state, len(t.epochs)) for t in trials[1:]] == [
        ("", "pruned", 1),
        *[("enqueued", "completed", 4)] * 2,
    ]
    assert trials[2].params == {"alpha": 99, "generator_lr": 2e-4, "flip": True}
    assert not list((process.folder / "requests").iterdir())
    assert list(process.folder.glob("trials/1/weights-1.*"))


def test_a_running_study_takes_requests(process, control, monkeypatch):
    watchers, watched = [], requests.Requests.watched
    monkeypatch.setattr(
        requests.Requests, "watched", lambda self: watchers.append(self) or watched(self)
    )

    def after_epoch(study):
        if len(study.trials) == 3 and len(study.trials[2].epochs) == 1:
            assert "current epoch" in control("stop", "--trial", 2)[1]
            assert control("enqueue", "--set", "perceptual_weight=1")[0] == 0
            watchers[0].look()

    trials = process.run(after_epoch=after_epoch).trials
    assert (trials[2].reason, len(trials[2].epochs)) == (STOPPED, 1)
    assert (trials[3].state, "perceptual" in trials[3].epochs[0].losses) == ("completed", True)
    assert open_study("tiny", process.storage).trials == trials


def test_a_request_that_cannot_be_met_is_refused_where_it_is_made(process, control):
    for arguments, message in [
        (["enqueue"], "say what to train"),
        (["enqueue", "--set", "alhpa=3"], "did you mean alpha"),
        (["enqueue", "--set", "alpha=-1"], "alpha is -1"),
        (["enqueue", "--set", "image_size=64"], "the same in all trials"),
        (["stop", "--trial", 9], "has no trial 9"),
        (["stop", "--trial", 0], "already ended"),
    ]:
        code, _, error = control(*arguments)
        assert (code, message in error) == (2, True), error
    assert not (process.folder / "requests").exists()


def test_a_stopped_leader_gives_its_place_at_a_rung_up():
    simulation = Simulation(trials=4)

    def stop_the_first_promoted(config, epoch):
        trials = simulation.ledger.trials
        if epoch == 2 and config != trials[0].config and STOPPED not in {t.reason for t in trials}:
            simulation.director.stop(next(iter(simulation.director.active)))
        return smooth(config, epoch)

    assert len(ranked(simulation.run(stop_the_first_promoted))) == 2
