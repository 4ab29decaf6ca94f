"""Studies through Ray's job server, on S3 and an MLflow server, while things die."""

import contextlib
import os
import time

from mlflow import MlflowClient

from hpo.record.study import open_study
from infra.storage import open_storage
from tests import servers
from tests.cluster.job_server import CLIENT, SCRIPTS, TOKEN, jobs, ray_cluster
from tests.support import REPOSITORY, Process, assert_whole, hpo, recorded_epochs, study_file


def test_a_study_outlives_its_nodes_its_cluster_s3_and_mlflow(
    bucket, s3_server, faces, tmp_path, monkeypatch
):
    storage = f"{bucket}/studies"
    with contextlib.ExitStack() as stack:
        tracking = stack.enter_context(servers.mlflow(tmp_path, f"{bucket}/mlflow"))
        s3, mlflow = (stack.enter_context(servers.Switch(url)) for url in (s3_server, tracking))
        path = study_file(
            tmp_path,
            trials=1000,  # Out of reach, until the last run is given an end.
            resources={"gpus": 1},
            tracking={"uri": mlflow.url, "log_model": False},
        )
        where = "--storage", storage, "--s3-endpoint", s3.url

        def advance(run):
            before = recorded_epochs(storage)
            run.until(lambda: time.sleep(0.2) or recorded_epochs(storage) > before)

        def submit(cluster, *arguments):
            return hpo(
                tmp_path,
                "submit",
                path,
                "--data",
                faces,
                "--address",
                cluster.url,
                *where,
                *arguments,
                env=CLIENT,
            )

        def ray_job(cluster, verb, *arguments):
            return Process(
                [SCRIPTS / "ray", "job", verb, "--address", cluster.url, *arguments],
                tmp_path,
                CLIENT,
            )

        def resubmit(cluster, gpus, *arguments):
            (upload,) = open_storage(storage).child("_data").children()
            entry = (
                "python",
                "-m",
                "hpo",
                "run",
                path,
                "--data",
                f"{storage}/_data/{upload}",
                *where,
            )
            entry += "--set", f"resources.gpus={gpus}", "--set", "resources.parallel=2"
            return ray_job(cluster, "submit", "--working-dir", REPOSITORY, "--", *entry, *arguments)

        def statuses():
            client = MlflowClient(tracking)
            experiment = client.get_experiment_by_name("tiny")
            return (
                {run.info.status for run in client.search_runs([experiment.experiment_id])}
                if experiment
                else set()
            )

        with ray_cluster() as cluster:
            refused = submit(cluster, "--set", "resources.cpus=9").finish(1)
            assert "nodes have at most 2 CPU and 1 GPU" in refused.output
            assert jobs(cluster)[-1]["status"] == "FAILED"

            with submit(cluster) as run:
                advance(run)
                run.until(lambda: "RUNNING" in statuses())
                assert "Up to 2 trials at once, each on 1 CPU and 1 GPU" in run.output
                assert "Uploading 18 files" in refused.output
                assert "Uploading 18 files" not in run.output
                ray_job(cluster, "stop", jobs(cluster)[-1]["submission_id"]).finish()
                assert "is STOPPED" in run.finish(1).output
            assert "RUNNING" not in statuses()
            seen = run.output + str(jobs(cluster))

            mlflow.mode = "off"
            with resubmit(cluster, "auto") as run:
                advance(run)
                run.until(lambda: "MLflow is behind" in run.output)
                assert "running 1 a card" in run.output
                mlflow.mode = "on"
                run.until(lambda: "RUNNING" in statuses())
                cluster.titled("second,1")[0].kill()
                run.until(lambda: "lost its worker" in run.output)
                advance(run)
                cluster.kill()

        mlflow.mode = "frozen"
        trials = len(open_study("tiny", storage).trials) + 4
        with ray_cluster() as cluster, resubmit(cluster, 0.5, "--set", f"trials={trials}") as run:
            advance(run)
            s3.mode = "off"
            run.until(lambda: time.sleep(6) or True)
            s3.mode = "on"
            assert "MLflow lacks the latest results" in run.finish().output
            assert jobs(cluster)[-1]["status"] == "SUCCEEDED"
            assert "each on 1 CPU and 0.5 GPU" in run.output
            nodes = [cluster.folder / node / "hecyclegan-hpo" for node in ("first", "second")]
            assert max(len(list(node.rglob("images.safetensors"))) for node in nodes) == 1
            seen += run.output + str(jobs(cluster))

        mlflow.mode = "on"
        hpo(tmp_path, "sync", "tiny", *where).finish()
        study = assert_whole(storage, trials)
        hpo(tmp_path, "export", "tiny", "--to", "export", *where).finish()
        hpo(tmp_path, "report", "tiny", "--to", "report.html", *where).finish()

    assert (tmp_path / "report.html").read_text().count("<img") >= 6
    assert any(key.endswith("leaderboard.csv") for key in open_storage(f"{bucket}/mlflow").sizes())
    stored = [
        study.storage.read_journal(),
        *(path.read_bytes() for path in (tmp_path / "export").iterdir()),
    ]
    for secret in TOKEN, os.environ["AWS_SECRET_ACCESS_KEY"]:
        assert not [content for content in (seen.encode(), *stored) if secret.encode() in content]
