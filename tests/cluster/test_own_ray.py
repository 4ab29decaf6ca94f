"""The Ray that `hpo run` starts by itself, in a terminal and in a caller's process."""

import contextlib
import os
import shutil
import signal
import sys
import types

import pytest
from mlflow import MlflowClient

from hpo.record.study import open_study
from infra.deploy import cluster
from infra.errors import InfraError
from tests.cluster.ray_cluster import listening_addresses
from tests.support import REPOSITORY, Process, recorded_epochs, study_file

BARE = dict.fromkeys(name for name in os.environ if name.startswith(("RAY_", "MLFLOW_", "TUNE_")))
BARE["PYTHONPATH"] = str(REPOSITORY)

CALLER = """
import logging, os, signal, sys
import optuna, ray, torch, torchvision

def state():
    levels = {name: logging.getLogger(name).level for name in ("", "optuna", "ray", "ray.tune")}
    handlers = {number: signal.getsignal(number) for number in (1, 2, 15)}
    return {*os.environ.items(), *levels.items(), *handlers.items(), ("out", sys.stdout)}

def touch(*_):
    raise SystemExit("the driver touched a GPU")

torch.cuda.is_available, torch.cuda._lazy_init = (lambda: True), touch
before = state()
import hpo
hpo.run(sys.argv[1], data=sys.argv[2], settings={"resources.gpus": 0})
assert state() == before, state() ^ before
assert logging.getLogger("mlflow").level == logging.INFO

# The caller's own Ray, which only the test keeps on loopback.
assert ray._private.ray_constants.ENABLE_RAY_CLUSTER
ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TMPDIR": "/tmp"}
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=80 * 2**20)
assert ray.get(ray.remote(lambda: 7).remote()) == 7
"""
IN_TERMINAL = """
import os, sys
os.close(os.open(sys.argv[1], os.O_RDWR))  # A session's leader takes its first terminal.
terminal = os.open(sys.argv[1], os.O_RDWR)
for descriptor in range(3):
    os.dup2(terminal, descriptor)
os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
"""
PRINTER = """
import pathlib, signal
from infra import stopping
signal.signal(signal.SIGHUP, signal.SIG_IGN)  # As nohup does.
with stopping.stop_between_writes():
    pathlib.Path("ready").touch()
    while not pathlib.Path("closed").exists():
        stopping.sleep(0.05)
    stopping.sleep(0.05)
    print("to a closed terminal", flush=True)
"""


@contextlib.contextmanager
def in_terminal(folder, *arguments):
    """Yields the process, a function that reads the terminal, and one that closes it."""
    window, terminal = os.openpty()
    os.set_blocking(window, False)
    command = [sys.executable, "-c", IN_TERMINAL, os.ttyname(terminal), *arguments]
    with os.fdopen(window, "rb", buffering=0) as screen, Process(command, folder, BARE) as process:

        def close():
            screen.close()
            os.killpg(process.popen.pid, signal.SIGHUP)  # As a shell passes it on to its jobs.

        yield process, screen.read, close
    os.close(terminal)


def test_closing_the_terminal_stops_a_study_as_ctrl_c_does(faces, tmp_path):
    path, storage = (
        study_file(tmp_path, trials=1000, resources={"parallel": 1}),
        tmp_path / "studies",
    )
    with in_terminal(tmp_path, "-m", "hpo", "run", path, "--data", faces) as (run, read, close):

        def statuses():
            read()
            links = recorded_epochs(storage) and open_study("tiny", storage).mlflow_links()
            if not (links and links["runs"]):
                return set()
            client = MlflowClient(links["tracking_uri"])
            return {client.get_run(run_id).info.status for run_id in links["runs"].values()}

        run.until(lambda: "RUNNING" in statuses())
        close()
        read = str
        run.finish(128 + signal.SIGHUP)
    assert "RUNNING" not in statuses()
    assert "failed" not in {trial.state for trial in open_study("tiny", storage).trials}


def test_under_nohup_a_closed_terminal_stops_nothing(tmp_path):
    with in_terminal(tmp_path, "-c", PRINTER) as (run, _, close):
        run.until((tmp_path / "ready").exists)
        close()
        (tmp_path / "closed").touch()
        run.finish()


def test_the_api_stays_on_loopback_and_off_the_gpu_and_leaves_the_caller_as_it_was(faces, tmp_path):
    (scratch := tmp_path / ("slurm-job-4711-" * 6)).mkdir()
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    env = BARE | {"TMPDIR": str(scratch), "HOME": str(tmp_path)}
    command = [sys.executable, "-c", CALLER, study_file(tmp_path, trials=1, epochs=2), faces]
    with Process(command, tmp_path, env) as caller:
        caller.until(caller.workers)
        assert listening_addresses(caller) == {"127.0.0.1"}
        caller.finish()


def test_a_full_disk_gets_one_line_before_ray_starts(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=4096))
    with pytest.raises(InfraError, match=r"^the disk under .* is full.*$"), cluster.connected():
        pass
