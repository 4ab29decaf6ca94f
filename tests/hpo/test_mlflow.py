"""MLflow's view of a storage that is moved, damaged or reused, and `hpo list` and `hpo delete`."""

import http.server
import io
import json
import logging
import shutil
import socketserver
import sqlite3
import sys
import threading

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType

from hpo.record.study import claimed, open_root
from hpo.results.mlflow_mirror import Mirror
from hpo.workflows.ui import Viewer
from infra.storage import open_storage
from infra.tracking import database
from infra.tracking.location import TrackingLocation, problem_with
from tests import servers
from tests.hpo.made_up import add_retrainings, made_up_study, published
from tests.support import Process
from trainables.messages import Epoch

SMALL = {"trials": 3, "epochs": 2, "pictured": [1], "scheduler": {"kind": "none"}}


@pytest.fixture(scope="session")
def synced(tmp_path_factory):
    """Two studies, one of them confirmed. Tests get copies, which is to say moved storages."""
    from hpo.workflows.ui import sync_study

    storage = tmp_path_factory.mktemp("synced") / "studies"
    for name, uploads in ("tiny", "ab"), ("other", "b"):
        paths = [f"{storage}/_data/{letter * 16}" for letter in uploads]
        made_up_study(storage, name, data={"path": paths[0], "pairs": paths[-1]}, **SMALL)
        for path in paths:
            open_storage(path).write("face.png", b"a face")
    add_retrainings(storage)
    published(storage)
    for name in "tiny", "other":
        sync_study(name, storage)
    return storage


@pytest.fixture
def storage(synced, tmp_path):
    return shutil.copytree(synced, tmp_path / "studies")


def opened(cli, storage, name="tiny"):
    status = json.loads(cli("status", name, "--json", "--storage", storage)[1])
    return MlflowClient(status["mlflow"]["tracking_uri"]), status


def run_names(client, experiment):
    found = client.get_experiment_by_name(experiment).experiment_id
    return [run.info.run_name for run in client.search_runs([found], order_by=["tags.standing"])]


def pictures(place):
    return [key for key in open_storage(str(place)).sizes() if key.endswith((".webp", ".onnx"))]


def test_a_copied_storage_keeps_its_pictures_and_never_writes_to_the_old_place(
    synced, tmp_path, cli
):
    before = open_storage(str(synced)).sizes()
    copy = shutil.copytree(synced, tmp_path / "what? #1 is 50%41" / "studies")
    client, status = opened(cli, copy)
    assert "what%3F" in client.get_run(status["trials"][0]["run_id"]).info.artifact_uri
    leader = status["best"]
    winner = next(number for number in (1, 2) if number != leader)
    published(copy, winner=winner)
    assert cli("sync", "tiny", "--storage", copy)[0] == 0
    files = [{f.path for f in client.list_artifacts(trial["run_id"])} for trial in status["trials"]]
    assert (files[winner], files[leader]) == ({"images", "best.yaml"}, {"images"})
    assert run_names(client, "tiny")[1:3] == [f"00{winner} winner", "000 baseline"]
    assert "001 baseline, seed 1" in run_names(client, "tiny/confirm")
    assert open_storage(str(synced)).sizes() == before
    assert [path.name for path in tmp_path.iterdir()] == [copy.parent.name]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:8192] + b"\xff" * (len(b) - 8192)],
    ids=["empty", "cut", "overwritten"],
)
def test_a_damaged_database_is_noticed(storage, damage):
    path = storage / "_mlflow/mlflow.db"
    assert not database._is_damaged(path)
    path.write_bytes(damage(path.read_bytes()))
    assert database._is_damaged(path)


def test_a_damaged_database_is_rebuilt_and_delete_finds_the_old_pictures(storage, cli):
    assert cli("sync", "tiny")[0] == 0  # This process now has the database open.
    (storage / "_mlflow/mlflow.db").write_bytes(b"no database")
    assert cli("sync", "tiny")[0] == 0
    client, status = opened(cli, storage)
    for trial in status["trials"]:
        metrics = client.get_run(trial["run_id"]).data.metrics
        assert (metrics["best_fid"], metrics["best_lpips"]) == (trial["fid"], trial["lpips"])
    assert cli("delete", "tiny", "--yes")[0] == 0
    assert len(pictures(storage)) == 3  # The other study's.


def test_a_trial_that_is_trained_again_gets_a_new_run(storage, cli):
    for fid in 9.0, 7.0:
        with claimed(open_root(storage), "other") as study:
            if len(study.trials) == 3:
                study.ledger.add({}, {}, study.trials[0].config)
            study.ledger.restart(3)
            study.ledger.record(3, Epoch(1, scores={"fid": fid}, time=1.8e9 - fid))
        assert cli("sync", "other")[0] == 0
    client, status = opened(cli, storage, "other")
    history = client.get_metric_history(status["trials"][3]["run_id"], "fid")
    assert ([point.value for point in history], len(run_names(client, "other"))) == ([7], 5)


def test_a_reused_name_is_not_mixed_with_the_old_study(storage, cli):
    shutil.rmtree(storage / "tiny")
    made_up_study(storage, **SMALL | {"trials": 2})
    assert cli("sync", "tiny")[0] == 0
    client, status = opened(cli, storage)
    assert len(run_names(client, status["mlflow"]["experiment"])) == 3
    assert cli("delete", "tiny", "--yes")[0] == 0
    left = {experiment.name for experiment in client.search_experiments(ViewType.ALL)}
    assert (left, len(pictures(storage))) == ({"Default", "other"}, 3)


def test_the_ui_names_a_damaged_study_and_links_the_others(storage, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hpo"), "propagate", True)
    (storage / "other/ledger.jsonl").write_text("damaged\n")
    made_up_study(storage, "new", **SMALL)
    (storage / "new/trials/1/samples-1.jpg").unlink()
    (storage / "new/trials/2/samples-1.jpg").write_bytes(b"")
    viewer = Viewer(storage, "http://ui")
    database.prepare(viewer.location)
    with (
        claimed(open_root(storage), "tiny") as running,
        Mirror(running, viewer.location).lock(),
        caplog.at_level(logging.INFO, "hpo"),
    ):
        viewer.refresh()
    linked = [line.partition(":")[0] for line in caplog.messages if "http://ui/#" in line]
    assert set(linked) == {"new", "tiny", "tiny/confirm"}
    assert "other is not shown" in caplog.text
    assert len(run_names(MlflowClient(viewer.location.uri), "new")) == 4


def test_list_shows_running_and_damaged_studies(storage, cli):
    (storage / "photos").mkdir()
    made_up_study(storage, "broken", **SMALL)
    (storage / "broken/ledger.jsonl").write_text("damaged\n")
    with open_root(storage / "other").claim_journal():
        listed = json.loads(cli("list", "--json")[1])["studies"]
    states = [(study["name"], study["state"], study["trials"]) for study in listed]
    assert states == [("broken", "damaged", None), ("other", "running", 3), ("tiny", "finished", 3)]
    assert "damaged" in cli("list")[1]
    assert cli("delete", "broken", "--yes")[0] == 0
    assert (cli("delete", "photos", "--yes")[0], (storage / "photos").exists()) == (2, True)
    assert json.loads(cli("list", "--json", "--storage", "nowhere")[1]) == {"studies": []}


def test_delete_asks_spares_others_and_leaves_nothing(storage, cli, monkeypatch):
    with open_root(storage / "tiny").claim_journal():
        assert "is running" in cli("delete", "tiny", "--yes")[2]
    for answer in "", "n\n":
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert cli("delete", "tiny")[0] == 2
    client, status = opened(cli, storage)
    hidden = opened(cli, storage, "other")[1]["trials"][0]["run_id"]
    client.delete_run(hidden)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("delete", "tiny")[0] == 0
    assert sorted(path.name for path in storage.iterdir()) == ["_data", "_mlflow", "other"]
    assert [path.name for path in (storage / "_data").iterdir()] == ["b" * 16]
    assert len(pictures(storage)) == 3
    assert client.get_run(hidden).info.lifecycle_stage == "deleted"
    assert (
        status["trials"][0]["run_id"].encode() not in (storage / "_mlflow/mlflow.db").read_bytes()
    )
    assert (
        not sqlite3.connect(storage / "_mlflow/mlflow.db")
        .execute("PRAGMA foreign_key_check")
        .fetchall()
    )


def test_delete_erases_the_logged_model_of_a_copy_only(finished, tmp_path, cli):
    storage = shutil.copytree(
        finished.storage, tmp_path / "studies", ignore=shutil.ignore_patterns("_weights")
    )
    before = pictures(finished.storage / "_mlflow")
    assert any(key.endswith("model.onnx") for key in before)
    assert cli("delete", "tiny", "--yes")[0] == 0
    assert (pictures(storage), pictures(finished.storage / "_mlflow")) == ([], before)


def test_pictures_on_s3_follow_the_storage_and_are_erased_from_any_machine(
    bucket, cli, monkeypatch, tmp_path
):
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", "http://127.0.0.1:9")
    made_up_study(bucket, **SMALL)
    assert cli("sync", "tiny", "--storage", bucket)[0] == 0
    assert len(pictures(bucket)) == 3
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    assert cli("delete", "tiny", "--yes", "--storage", bucket)[0] == 0
    assert open_storage(bucket).sizes() == {}


@pytest.mark.parametrize("reads", [True, False])
def test_a_server_that_drops_the_connection_is_said_not_to_answer(reads, tmp_path):
    """As one does while it dies. Closing with the request unread resets the connection."""

    class Dropping(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(2**16 if reads else 1)
            self.request.close()

    with socketserver.TCPServer(("127.0.0.1", 0), Dropping) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        problem = problem_with(TrackingLocation(url, None, tmp_path))
        server.shutdown()
    assert problem == "the server does not answer"


def test_a_shared_server_keeps_studies_of_one_name_apart(storage, cli, monkeypatch, tmp_path):
    port = servers.free_port()
    url, artifacts = f"http://127.0.0.1:{port}", tmp_path / "served"
    shutil.copy(storage / "_mlflow/mlflow.db", tmp_path / "server.db")  # Has an earlier `tiny`.
    command = [sys.executable, "-m", "mlflow", "server", "--workers", 1, "--port", port]
    command += ["--backend-store-uri", "sqlite:///server.db", "--artifacts-destination", artifacts]
    command += ["--host", "127.0.0.1", "--allowed-hosts", f"127.0.0.1:{port}"]
    with Process(command, tmp_path, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}) as server:
        for name in "tiny", "stranded":
            made_up_study(tmp_path / "mine", name, **SMALL)
        server.until(lambda: servers.answers(f"{url}/health"))
        with servers.Switch(url) as relay:  # It is another host to the server.
            assert "--allowed-hosts" in problem_with(TrackingLocation(relay.url, None, tmp_path))
        assert problem_with(TrackingLocation(url, None, tmp_path)) is None
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("//", "//me:a-long-secret@"))
        assert cli("sync", "tiny", "--storage", "mine")[0] == 0
        client, status = opened(cli, "mine")
        assert status["mlflow"]["tracking_uri"] == url
        assert "secret" not in (tmp_path / "mine/tiny/mlflow.json").read_text()
        assert status["mlflow"]["experiment"].startswith("tiny [")
        assert len(pictures(artifacts)) == 3
        code, _, error = cli("delete", "tiny", "--yes", "--storage", "mine")
        assert (code, "mlflow gc" in error, pictures(artifacts)) == (0, True, [])
        assert len(run_names(client, "tiny")) == 4
    code, _, error = cli("delete", "stranded", "--yes", "--storage", "mine")
    assert code == 1
    assert f"may remain at {url}: the server does not answer" in error


def test_a_rejected_login_is_told_from_a_server_that_is_down(tmp_path):
    class Guard(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

    with http.server.HTTPServer(("127.0.0.1", 0), Guard) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        location = TrackingLocation(f"http://127.0.0.1:{proxy.server_port}", None, tmp_path)
        assert "rejects the login" in problem_with(location)


def test_databricks_is_refused_and_an_old_password_is_not_shown(storage, cli, monkeypatch):
    links = {"tracking_uri": "postgresql://me:pass/word@db/mlflow", "runs": {}}
    (storage / "tiny/mlflow.json").write_text(json.dumps(links))
    assert "word" not in cli("status", "tiny", "--json")[1]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks://profile")
    assert "Databricks is not supported" in cli("sync", "tiny")[2]
