"""Real processes die under a study on one machine. `tests/cluster` does the same across nodes."""

import signal
import sys

import pytest
from mlflow import MlflowClient

from hpo.record.study import open_study
from tests.support import REPOSITORY, assert_whole, decisions, hpo, recorded_epochs, study_file

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="the faults are planted through /proc"
)


def with_faults(folder):
    return {"PYTHONPATH": f"{REPOSITORY}:{REPOSITORY}/tests/faults", "HPO_FAULTS": str(folder)}


def test_a_battered_study_decides_as_an_unbroken_one(finished, tmp_path, cli):
    storage = tmp_path / "studies"
    command = "run", finished.file, "--set", "tracking.log_model=false"
    command += "--set", "checkpoint_minutes=1e-6"

    def start():
        return hpo(tmp_path, *command, env=with_faults(tmp_path))

    def advance(run):
        before = recorded_epochs(storage)
        run.until(lambda: recorded_epochs(storage) > before)

    with start() as run:
        advance(run)
        run.workers()[0].kill()
        run.until(lambda: "lost its worker" in run.output)
        code, _, error = cli(*command)
        assert (code, "another driver" in error) == (1, True)
        (tmp_path / "kill-in-checkpoint").touch()
        run.until(lambda: run.output.count("lost its worker") == 2)
        (tmp_path / "kill-in-ledger").touch()
        run.finish(-signal.SIGKILL)
    assert not (storage / "tiny/ledger.jsonl").read_bytes().endswith(b"\n")
    assert "running" not in {trial.state for trial in open_study("tiny", storage).trials}

    with start() as run:
        advance(run)
        run.popen.send_signal(signal.SIGINT)
        assert "same command resumes" in run.finish(130).output
    links = open_study("tiny", storage).mlflow_links()
    client = MlflowClient(links["tracking_uri"])
    assert "RUNNING" not in {
        client.get_run(run_id).info.status for run_id in links["runs"].values()
    }

    (tmp_path / "disk-full").touch()
    assert "No space left on device" in start().finish(1).output
    (tmp_path / "disk-full").unlink()

    start().finish()
    assert decisions(assert_whole(storage, 4)) == decisions(finished.study)


def test_a_bug_ends_the_study_early_and_keeps_its_baseline(faces, tmp_path):
    (tmp_path / "bug").touch()
    path = study_file(tmp_path, trials=50, data=str(faces))
    run = hpo(tmp_path, "run", path, env=with_faults(tmp_path)).finish(1)
    assert "fails again and again: ZeroDivisionError: a planted bug" in run.output
    trials = open_study("tiny", tmp_path / "studies").trials
    assert (trials[0].state, len(trials) <= 4) == ("paused", True)
