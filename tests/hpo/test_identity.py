import json
import shutil
import types

import pytest
import safetensors.torch
import timm
from mlflow import MlflowClient
from PIL import Image

import hpo as api
from hpo.record.trial import Trial, ranked
from hpo.settings.study_file import load_config
from hpo.workflows.checks import check
from model import pretrained
from model.recognition import gallery
from model.recognition.recogniser import Recogniser
from tests.support import TINY, hpo, study_file
from trainables.messages import Epoch

VARIANTS = {"Plain": {}, "_aware $": {"identity_weight": 10, "recogniser_steps": 2}}


@pytest.fixture(scope="module")
def aware(tmp_path_factory, faces):
    folder = tmp_path_factory.mktemp("aware")
    weights = timm.create_model("resnet10t").state_dict()
    safetensors.torch.save_file(weights, folder / "my judge.safetensors")
    judge = {"backbone": "resnet10t", "weights": "my judge.safetensors", "size": 32}
    path = study_file(
        folder,
        data=str(faces),
        space={},
        variants=VARIANTS,
        seeds=1,
        epochs=2,
        score_every=2,
        scheduler={"kind": "none"},
        objective="rank1",
        recognition={"judge": judge},
    )
    hpo(folder, "run", path).finish()
    study = api.open_study("tiny", folder / "studies")
    api.export(study, folder / "export", trial=1)
    return types.SimpleNamespace(file=path, study=study, export=folder / "export")


def test_ranks_and_curves_reach_the_leaderboard_mlflow_and_the_report(aware, cli):
    study, trial = aware.study, aware.study.trials[1]
    assert "photo_triplet" in trial.epochs[1].losses
    status = json.loads(cli("status", "tiny", "--json", "--storage", study.root.uri)[1])
    assert status["trials"][1]["rank1"] == trial.best_epoch.match_curves["fused"][0]
    client, run = MlflowClient(status["mlflow"]["tracking_uri"]), status["trials"][1]["run_id"]

    def logged(name):
        return [
            point.value
            for point in sorted(client.get_metric_history(run, name), key=lambda p: p.step)
        ]

    assert logged("best_rank1") == [trial.score("rank1")]
    assert logged("cmc/photo") == trial.best_epoch.match_curves["photo"]
    assert logged("test/cmc/fused") == study.test_scores[1]["match_curves"]["fused"]
    assert (len(logged("cmc/photo")), len(logged("test/cmc/fused"))) == (6, 3)
    assert "| No synthesis | 1 |" in study.storage.read("results/table.md").decode()
    assert "identifies nobody" in study.storage.read("results/report.html").decode()
    assert study.storage.exists("results/cmc.png")


def test_match_repeats_the_test_score_and_embeds_each_image_once_a_way(
    aware, faces, cli, monkeypatch
):
    embedded, embed = [], Recogniser.embed
    monkeypatch.setattr(
        Recogniser, "embed", lambda *given: embedded.append(len(given[1])) or embed(*given)
    )
    monkeypatch.setattr(gallery, "FILES_PER_BATCH", 2)
    command = "match", aware.export, faces / "test/sketches", "--gallery", faces / "test/photos"
    found = json.loads(cli(*command, "--json")[1])
    names = [f"synthetic-00{number}.png" for number in (6, 7, 8)]
    assert {k: sorted(v) for k, v in found["matches"].items()} == dict.fromkeys(names, names)
    hits = sum(sketch == photos[0] for sketch, photos in found["matches"].items())
    assert hits / 3 == found["rank1"] == aware.study.test_scores[1]["match_rank1"]
    assert (sum(embedded), max(embedded)) == (2 * 6, 2)
    assert "identifies nobody" in cli(*command, "--top", 1)[1]


def test_match_serves_any_export_and_names_what_it_leaves_out(exported, own_faces, cli):
    photos = own_faces / "train/photos"
    (photos / "synthetic-000.png").write_bytes(b"")
    (photos / "more").mkdir()
    shutil.copy(own_faces / "test/photos/synthetic-006.png", photos / "more")
    sketch = own_faces / "test/sketches/synthetic-006.png"
    code, out, err = cli("match", exported, sketch, "--gallery", photos, "--json")
    (order,) = json.loads(out)["matches"].values()
    assert (code, len(order), "more/synthetic-006.png" in order) == (2, 6, True)
    assert "synthetic-000.png is damaged" in err
    assert api.match(exported, sketch, photos, top=2).ranked == {sketch.name: order[:2]}


def test_an_export_aligns_as_its_training_did(exported, own_faces, tmp_path, cli):
    pytest.importorskip("lz4", reason="needs the extra `align`")
    export, sketches = shutil.copytree(exported, tmp_path / "export"), own_faces / "test/sketches"
    scores = json.loads((export / "scores.json").read_text())
    scores["data"]["aligned"] = True
    (export / "scores.json").write_text(json.dumps(scores))
    Image.new("RGB", (99, 99), "white").save(sketches / "blank.png")
    code, _, err = cli("translate", export, sketches, "--to", "out")
    assert (code, "blank.png shows no face" in err) == (2, True)
    assert {Image.open(path).size for path in (tmp_path / "out").iterdir()} == {(200, 250)}
    assert cli("translate", export, sketches, "--to", "out", "--no-align")[0] == 0
    assert "shows no face" in cli("match", exported, sketches, "--gallery", sketches, "--align")[2]


def test_an_export_has_its_test_scores_and_no_path_of_the_judge(aware):
    assert "| match_rank1 |" in (aware.export / "README.md").read_text()
    for name in "config.yaml", "scores.json", "README.md":
        assert str(aware.file.parent) not in (aware.export / name).read_text()
    assert "weights: my judge.safetensors" in (aware.export / "config.yaml").read_text()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (["data.paired=false"], "identity_weight compares each sketch with the photo of the same"),
        (["recognition.judge.backbone=resnet18.tv_in1k"], "a network in the loss"),
        (["recognition.recogniser.stage=-1"], "it must be 0 or more, or last"),
        ([f"recognition.recogniser.backbone={pretrained.DINO}"], "the network of dino_fd"),
        (["recognition.judge.stge=2"], "did you mean stage"),
        (
            [
                f"recognition.recogniser.backbone={pretrained.INCEPTION}",
                "recognition.recogniser.size=128",
            ],
            "flatter the objective",
        ),
    ],
)
def test_a_study_that_could_not_be_trusted_is_refused(faces, tmp_path, cli, changes, reason):
    path = study_file(tmp_path, data=str(faces), model=TINY["model"] | {"identity_weight": 1})
    code, _, err = cli("run", path, *(f"--set={change}" for change in changes))
    assert (code, reason in err) == (2, True), err
    assert not (tmp_path / "studies").exists()


@pytest.mark.parametrize("preset", ["identity", "identity-ablation"])
def test_the_presets_pass_every_check_and_tune_their_recognisers(preset, faces, tmp_path):
    checked = check(load_config(preset, data=faces), tmp_path)
    assert len(checked.plan.queued[-1].config.round_epochs) == 2
    assert checked.origin["protocol"]["judge"].startswith("resnet34")


def test_the_judge_cannot_change(aware, cli):
    command = "run", aware.file, "--storage", aware.study.root.uri
    assert "recognition.judge was resnet10t" in cli(*command, "--set=recognition.judge.stage=1")[2]


def test_fid_breaks_ties_in_rank_1():
    def trial(number, *scores):
        epochs = [Epoch(n, {}, {"rank1": r, "fid": f}) for n, (r, f) in enumerate(scores, 1)]
        return Trial(number, {}, {}, "rank1", state="completed", epochs=tuple(epochs))

    trials = trial(0, (0.999, 1)), trial(1, (1, 300), (1, 90)), trial(2, (1, 95))
    assert [t.number for t in ranked(trials)] == [1, 2, 0]
    assert trials[1].best_epoch.number == 2
