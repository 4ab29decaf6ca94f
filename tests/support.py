"""Runs the real command in real processes."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

from hpo.record.study import open_study
from model.errors import InputError

REPOSITORY = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 240
TINY = {
    "trials": 4,
    "epochs": 4,
    "model": {"image_size": 32, "width": 4, "residual_blocks": 1, "pool_size": 2},
    "space": {
        "alpha": {"low": 1, "high": 20},
        "generator_lr": {"low": 1e-4, "high": 1e-2, "log": True},
    },
    "scheduler": {"first_rung": 2, "reduction": 2},
    "tracking": {"log_model": False},
}


def study_file(folder, **settings):
    path = folder / "tiny.yaml"
    path.write_text(yaml.safe_dump(TINY | settings))
    return path


class Process:
    """In a process group of its own, which is ended with everything that it started."""

    def __init__(self, command, folder, env=None):
        self.command = [str(part) for part in command]
        self.out, self.err = (Path(folder, f"{time.time_ns()}.{kind}") for kind in ("out", "err"))
        with self.out.open("w") as out, self.err.open("w") as err:
            self.popen = subprocess.Popen(
                self.command,
                cwd=folder,
                env={k: v for k, v in (os.environ | (env or {})).items() if v is not None},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def output(self):
        return self.err.read_text() + self.out.read_text()

    def family(self):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.popen.pid)
            return [process, *process.children(recursive=True)]
        return []

    def titled(self, text):
        found = []
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                found += [process] * (text in " ".join(process.cmdline()))
        return found

    def workers(self):
        return self.titled("ray::ResourceTrainable") + self.titled("ray::StudyTrainable")

    def kill(self):
        for process in self.family() if self.popen.poll() is None else ():
            with contextlib.suppress(psutil.Error):
                process.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()

    def finish(self, code=0):
        try:
            assert self.popen.wait(PATIENCE_SECONDS) == code, self.output[-4000:]
        finally:
            self.kill()
        return self

    def json(self):
        return json.loads(self.out.read_text())

    def until(self, condition, seconds=PATIENCE_SECONDS):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert self.popen.poll() is None, f"{self.command} has ended:\n{self.output}"
            assert time.monotonic() < deadline, f"waited in vain for {self.command}:\n{self.output}"
            time.sleep(0.05)
        return result


def hpo(folder, *arguments, env=None):
    """The product must arrange its libraries' settings by itself."""
    unset = dict.fromkeys(
        name for name in os.environ if name.startswith(("RAY_", "MLFLOW_", "TUNE_"))
    )
    env = unset | {"PYTHONPATH": str(REPOSITORY)} | (env or {})
    return Process([sys.executable, "-m", "hpo", *arguments], folder, env)


def recorded_epochs(storage, name="tiny"):
    try:
        return sum(len(trial.epochs) for trial in open_study(name, storage).trials)
    except InputError:
        return 0


def decisions(study):
    return [(t.params, t.state, [(e.number, e.scores) for e in t.epochs]) for t in study.trials]


def assert_whole(storage, trials, name="tiny"):
    """N trials, N child runs, none running, and one point an epoch."""
    from mlflow import MlflowClient

    study = open_study(name, storage)
    assert len(study.trials) == trials
    assert {trial.state for trial in study.trials} <= {"completed", "pruned"}
    links = study.mlflow_links()
    client = MlflowClient(links["tracking_uri"])
    experiment = client.get_experiment_by_name(name).experiment_id
    runs = client.search_runs([experiment], f"tags.`hpo.study` = '{study.origin['id']}'")
    assert {run.info.status for run in runs} <= {"FINISHED", "KILLED"}
    children = [
        run for run in runs if run.data.tags.get("mlflow.parentRunId") == links["runs"]["study"]
    ]
    assert (len(children), len(runs)) == (trials, trials + 1)
    for trial in study.trials:
        history = client.get_metric_history(links["runs"][str(trial.number)], "fid")
        assert [epoch.number for epoch in trial.epochs] == list(range(1, len(trial.epochs) + 1))
        assert sorted((p.step, p.value) for p in history) == [
            (e.number, e.scores["fid"]) for e in trial.epochs
        ]
    assert not [key for key in study.storage.sizes() if "checkpoint" in key or "partial" in key]
    return study
