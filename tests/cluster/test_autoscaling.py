"""Studies on Ray's real autoscalers, through its job server, on S3 and MLflow, while things die."""

import contextlib
import os
import time

import psutil
import pytest
import ray
from mlflow import MlflowClient

from hpo.engine.ray_engine import RayEngine
from hpo.record.study import open_study
from hpo.settings.resources import Resources
from infra.errors import InfraError
from infra.storage import open_storage
from tests import servers
from tests.cluster import autoscaled
from tests.cluster.ray_cluster import CLIENT, SCRIPTS, TOKEN, Cluster
from tests.support import (
    PATIENCE_SECONDS,
    REPOSITORY,
    Process,
    assert_whole,
    hpo,
    recorded_epochs,
    study_file,
)

# Only the baseline trains until a node is killed, so that the study cannot finish before that.
METHOD = """
from dataclasses import dataclass
from hpo import HECycleGAN
from mine.gate import wait

@dataclass(frozen=True)
class Held(HECycleGAN):
    def new_step(self, inputs):
        if self != self.baseline():
            wait()
        return super().new_step(inputs)
"""
GATE = """
import os, time

def wait():
    while not os.path.exists({killed!r}):
        time.sleep(0.1)
"""


def test_a_submitted_study_grows_its_cluster_and_outlives_a_node_s3_and_mlflow(
    bucket, s3_server, faces, tmp_path
):
    storage, killed = f"{bucket}/studies", tmp_path / "killed"
    (package := tmp_path / "mine").mkdir()
    (package / "__init__.py").touch()
    (package / "method.py").write_text(METHOD)
    (package / "gate.py").write_text(GATE.format(killed=str(killed)))
    with contextlib.ExitStack() as stack:
        tracking = stack.enter_context(servers.mlflow(tmp_path, f"{bucket}/mlflow"))
        s3, mlflow = (stack.enter_context(servers.Switch(url)) for url in (s3_server, tracking))
        cluster = stack.enter_context(autoscaled.autoscaling_cluster())
        settings = {"uri": mlflow.url, "log_model": False}
        path = study_file(tmp_path, method="mine.method:Held", tracking=settings)
        where = "--storage", storage, "--s3-endpoint", s3.url
        submission = cluster, tmp_path, path, "--data", faces, *where

        def ray_job(verb, *arguments):
            command = [SCRIPTS / "ray", "job", verb, "--address", cluster.url, *arguments]
            return Process(command, tmp_path, CLIENT)

        def advance(run):
            before = recorded_epochs(storage)
            run.until(lambda: time.sleep(0.2) or recorded_epochs(storage) > before)

        def statuses():
            client = MlflowClient(tracking)
            experiment = client.get_experiment_by_name("tiny").experiment_id
            return {run.info.status for run in client.search_runs([experiment])}

        refused = autoscaled.submit(*submission, "--set=resources={cpus: 9, gpus: 1}").finish(1)
        assert "needs 9 CPU and 1 GPU" in refused.output
        assert "no autoscaler adds a larger one" in refused.output
        assert cluster.jobs()[-1]["status"] == "FAILED"

        def open_gate(event):
            if event == autoscaled.KILLED:
                # A trial for each node and one after the baseline, but none for mere demand.
                assert len(open_study("tiny", storage).trials) <= 3
                killed.touch()

        mlflow.mode = "off"
        with autoscaled.submit(*submission) as run:
            autoscaled.grow_lose_a_node_and_finish(cluster, run, PATIENCE_SECONDS, open_gate)
        assert "MLflow lacks the latest results" in run.output
        assert ("Uploading" in refused.output, "Uploading" in run.output) == (True, False)
        seen = run.output

        mlflow.mode = "on"
        hpo(tmp_path, "sync", "tiny", *where).finish()
        study = assert_whole(storage, 4)
        assert {epoch.gpus for trial in study.trials for epoch in trial.epochs} == {1}
        hpo(tmp_path, "export", "tiny", "--to", "export", *where).finish()
        cluster.head.until(lambda: time.sleep(0.5) or not cluster.added_nodes())

        # Ray's own command extends it, on the cluster that has shrunk to its head again.
        (upload,) = open_storage(storage).child("_data").children()
        entry = "python", "-m", "hpo", "run", path, "--data", f"{storage}/_data/{upload}", *where
        entry += "--set=trials=1000", "--set=resources={gpus: 0.5, parallel: 2}"
        with ray_job("submit", "--working-dir", REPOSITORY, "--", *entry) as run:
            advance(run)
            s3.mode = "off"
            time.sleep(3)
            s3.mode = "on"
            advance(run)
            run.until(lambda: "RUNNING" in statuses())
            assert "Up to 2 trials at once, each on 1 CPU and 0.5 GPU" in run.output
            assert len(cluster.added_nodes()) == 1
            ray_job("stop", cluster.jobs()[-1]["submission_id"]).finish()
            run.popen.wait(PATIENCE_SECONDS)
        assert cluster.jobs()[-1]["status"] == "STOPPED"
        assert "RUNNING" not in statuses()
        seen += run.output + str(cluster.jobs())
        journal, processes = study.storage.read_journal(), cluster.head.family()

    _, alive = psutil.wait_procs(processes, PATIENCE_SECONDS / 100)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert any(key.endswith("leaderboard.csv") for key in open_storage(f"{bucket}/mlflow").sizes())
    stored = [seen.encode(), journal, *(p.read_bytes() for p in (tmp_path / "export").iterdir())]
    for secret in TOKEN, os.environ["AWS_SECRET_ACCESS_KEY"]:
        assert not [content for content in stored if secret.encode() in content]


def test_the_older_autoscaler_adds_gpus_for_tasks_though_the_head_has_cores(attach, tmp_path):
    def meet(name):
        """Returns only once two run at the same time."""
        (tmp_path / name).touch()
        while len(list(tmp_path.glob("task-*"))) < 2:
            time.sleep(0.1)
        return ray.get_runtime_context().get_node_id()

    with Cluster(PYTHONPATH=str(REPOSITORY)) as cluster:
        cluster.start_autoscaling(version=1, most_nodes=2, cpus=1)
        attach(cluster)
        root = open_storage(str(tmp_path))
        with (
            RayEngine(Resources(cpus=9, gpus=0), root) as engine,
            pytest.raises(InfraError, match="no autoscaler adds a larger one"),
        ):
            engine.place()
        with RayEngine(Resources(), root) as engine:
            assert str(engine.place()) == "1 CPU and 1 GPU"
            assert engine.capacity.may_grow()
            assert len(set(engine.call(meet, [("task-1",), ("task-2",)]))) == 2
    assert not list(tmp_path.glob("_probe*"))
