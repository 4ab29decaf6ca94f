import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from mlflow import MlflowClient
from PIL import Image

import hpo as api
from tests.support import REPOSITORY, Process, assert_whole, decisions, hpo, study_file


def test_a_study_ends_with_a_leaderboard_pictures_and_the_best_configuration(finished):
    study = assert_whole(finished.storage, 4)
    assert "pruned" in {trial.state for trial in study.trials}
    for expected in "left)", "leads with validation fid", "best.yaml", "faces.png":
        assert expected in finished.output
    assert Image.open(finished.storage / "tiny/results/faces.png").width == 4 * 128


def test_the_embedded_mode_stays_on_loopback(finished):
    assert finished.addresses
    assert all(address.is_loopback for address in finished.addresses), finished.addresses


def test_status_as_json_and_csv(finished, cli):
    status = json.loads(cli("status", "tiny", "--json", "--storage", finished.storage)[1])
    completed = [trial for trial in status["trials"] if trial["state"] == "completed"]
    assert status["best"] == min(completed, key=lambda trial: trial["fid"])["number"]
    assert status["trials"][0]["params"] == {"alpha": 10, "generator_lr": 2e-4}
    client = MlflowClient(status["mlflow"]["tracking_uri"])
    for trial in status["trials"]:
        logged = client.get_run(trial["run_id"]).data
        assert (logged.metrics["best_fid"], logged.metrics["epochs_trained"]) == (
            trial["fid"],
            trial["epochs"],
        )
        assert (logged.tags["state"], logged.params["hffe_tap2"]) == (trial["state"], "True")
        assert (
            float(logged.params["alpha"])
            == logged.metrics["param/alpha"]
            == trial["params"]["alpha"]
        )
        assert len(client.list_artifacts(trial["run_id"], "images")) == 2 * trial["epochs"]
    rows = list(
        csv.DictReader(
            io.StringIO(cli("status", "tiny", "--csv", "--storage", finished.storage)[1])
        )
    )
    assert (len(rows), int(rows[0]["number"])) == (4, status["best"])


def test_help_and_status_import_nothing_heavy(finished):
    code = f"""
import sys, hpo.cli
assert not {{"torch", "optuna", "pydantic"}} & sys.modules.keys()
assert hpo.cli.execute(["status", "tiny", "--storage", {str(finished.storage)!r}]) == 0
assert not {{"torch", "ray", "mlflow", "boto3", "scipy"}} & sys.modules.keys()
"""
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_running_again_changes_nothing(finished, cli):
    ledger = finished.storage / "tiny/ledger.jsonl"
    before = ledger.read_bytes()
    assert cli("run", finished.file, "--storage", finished.storage)[0] == 0
    assert ledger.read_bytes() == before
    assert_whole(finished.storage, 4)


@pytest.mark.parametrize(
    "change",
    ["epochs=5", "model.image_size=64", "score_every=2", "data.split_seed=3", "objective=ssim"],
)
def test_changes_that_make_scores_incomparable_are_refused_by_name(finished, cli, change):
    code, _, error = cli("run", finished.file, "--storage", finished.storage, "--set", change)
    field = change.partition("=")[0].removeprefix("model.").partition(".")[0]
    assert code == 2
    assert f"not be comparable: {field} was" in error


def test_other_test_images_change_no_choice_and_more_trials_extend(finished, own_faces, tmp_path):
    for path in (own_faces / "test").rglob("*.png"):
        Image.open(path).rotate(90).save(path)
    script = f"""
import hpo
for trials in 4, 5:
    settings = {{"trials": trials, "tracking.log_model": False}}
    study = hpo.run({str(finished.file)!r}, data={str(own_faces)!r}, settings=settings)
print(study.best.number)
"""
    run = Process(
        [sys.executable, "-c", script], tmp_path, {"PYTHONPATH": str(REPOSITORY)}
    ).finish()
    study = assert_whole(tmp_path / "studies", 5)
    assert decisions(study)[:4] == decisions(finished.study)
    assert run.json() == api.open_study("tiny", tmp_path / "studies").best.number


def damage(faces):
    (faces / "test/photos/synthetic-007.png").write_bytes(b"not an image")


def thin_out(faces):
    for path in sorted((faces / "train/sketches").iterdir())[3:]:
        path.unlink()


def unpair(faces):
    (faces / "train/photos/synthetic-000.png").rename(faces / "train/photos/stranger.png")


@pytest.mark.parametrize(
    ("spoil", "change", "message"),
    [
        (None, "trails=3", "did you mean trials"),
        (None, "space.alpha={low: 5, high: 1}", "above high"),
        (None, "model.mswed_depth=6", "allows 0 to 3"),
        (None, "data=nowhere", "there is no folder"),
        (None, "tracking.uri=./mlruns", "MLflow cannot be at"),
        (None, "name=../escape", "cannot name a study"),
        (None, "space={}", "nothing is searched"),
        (damage, "seed=0", "synthetic-007.png is damaged"),
        (thin_out, "seed=0", "too few images"),
        (unpair, "model.paired_l1_weight=1", "stranger.png"),
        (lambda faces: shutil.rmtree(faces / "train/photos"), "seed=0", "too few images"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_written(
    cli, own_faces, tmp_path, spoil, change, message
):
    if spoil:
        spoil(own_faces)
    code, out, error = cli("run", study_file(tmp_path, data="faces"), "--set", change)
    assert code != 0
    assert (out, len(error.splitlines())) == ("", 1)
    assert message in error
    assert not (tmp_path / "studies").exists()


def test_a_gpu_that_is_not_there_gets_one_line(faces, tmp_path):
    env = {"CUDA_VISIBLE_DEVICES": "", "HOME": str(tmp_path)}
    run = hpo(tmp_path, "run", "paper", "--data", faces, env=env).finish(1)
    roles, error = run.output.splitlines()
    assert roles.startswith("Data: ")
    assert "0 GPU; lower resources.gpus" in error
    assert not (tmp_path / "studies").exists()


def test_a_dry_run_estimates_and_writes_nothing(faces, tmp_path):
    path = study_file(tmp_path, epochs=100_000, budget={"minutes": 1})
    run = hpo(tmp_path, "run", path, "--data", faces, "--dry-run").finish()
    assert "the budget allows about" in run.output
    assert re.search(r"Time +about 0:0[01]:", run.output), run.output
    assert {"Time", "Disk", "Workers", "MLflow"} <= {
        line.split()[0] for line in run.out.read_text().splitlines()
    }
    assert not (tmp_path / "studies").exists()


def test_data_lists_splits_and_draws_a_preview(cli, faces, tmp_path):
    code, out, _ = cli("data", faces, "--json", "--preview", "preview.png")
    train = json.loads(out)["splits"]["train"]
    assert (code, train["sketches"], train["pairs"][0]) == (0, 6, ["synthetic-000.png"] * 2)
    assert Image.open(tmp_path / "preview.png").height == 6 * 96
    assert "synthetic faces" in cli("data", "demo")[1]
