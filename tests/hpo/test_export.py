import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import hpo as api
from hpo.results import export
from hpo.workflows.study_data import load_data
from infra.errors import StorageUnavailable
from model.inference.translation import AnySize
from tests.support import REPOSITORY, hpo, recorded_epochs


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_scoring_the_export_again_gives_the_leaderboards_fid(finished, exported, cli, tmp_path):
    data = load_data(finished.study.config.data, 32)
    for folder, images in ("sketches", data.validation.sketches), ("real", data.reference_photos):
        (tmp_path / folder).mkdir()
        for index, pixels in enumerate(images):
            Image.fromarray(pixels).save(tmp_path / folder / f"{folder}{index}.png")
    assert cli("translate", exported, "sketches", "--to", "generated")[0] == 0
    scores = json.loads(cli("evaluate", "generated", "real", "--size", 32, "--json")[1])
    assert scores["fid"] == pytest.approx(finished.study.best.score("fid"), rel=1e-4)
    assert (scores["ssim"], scores["lpips"], scores["fsim"]) == (None, None, None)
    assert json.loads((exported / "scores.json").read_text())["fid"] == finished.study.best.score(
        "fid"
    )


@pytest.mark.parametrize("direction", ["sketch_to_photo", "photo_to_sketch"])
def test_onnx_runs_at_any_size_with_only_onnxruntime(exported, tmp_path, direction):
    images = torch.rand(2, 3, 253, 201) * 2 - 1
    np.save(tmp_path / "in.npy", images)
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "model", "hpo"]))
import numpy, onnxruntime
session = onnxruntime.InferenceSession({str(exported / f"{direction}.onnx")!r})
numpy.save("out.npy", session.run(None, {{"image": numpy.load("in.npy")}})[0])
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = AnySize(getattr(api.load_export(exported).generators.cpu(), direction))(images)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-3)


def test_an_export_has_a_card_and_names_no_path_of_this_machine(finished, exported):
    files = contents(exported)
    assert files.keys() == export.FILES
    assert b"no evidence of anyone's looks" in files["README.md"]
    for path in REPOSITORY, finished.folder.parent, sys.prefix:
        assert not [name for name, content in files.items() if f"{path}/".encode() in content]


def test_train_repeats_the_trial_without_ray_and_resumes(finished, exported, faces, tmp_path):
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked/ray.py").write_text("raise SystemExit('Ray was imported')")
    command = tmp_path, "train", exported / "config.yaml", "--data", faces, "--to", "again"
    env = {"PYTHONPATH": f"{REPOSITORY}:{tmp_path}/blocked"}
    with hpo(*command, env=env) as run:
        run.until(lambda: recorded_epochs(tmp_path / "again.unfinished", "training"))
        run.popen.send_signal(signal.SIGKILL)
    assert "epoch 1/4" not in hpo(*command, env=env).finish().output
    assert (
        contents(tmp_path / "again")["weights.safetensors"]
        == contents(exported)["weights.safetensors"]
    )
    assert not (tmp_path / "again.unfinished").exists()


def test_an_export_is_replaced_whole_or_not_at_all(finished, exported, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "model.inference.onnx_export.to_onnx",
        lambda _: {"sketch_to_photo": b"a", "photo_to_sketch": b"b"},
    )
    folder, study = shutil.copytree(exported, tmp_path / "export"), finished.study
    write = export.write_atomically

    def disk_fills_up(path, content):
        if path.suffix == ".onnx":
            raise StorageUnavailable("full")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
        patch.setattr(export, "write_atomically", disk_fills_up)
        api.export(study, folder, trial=0)
    assert (contents(folder), list(tmp_path.iterdir())) == (contents(exported), [folder])

    api.export(study, folder, trial=0)
    assert json.loads(contents(folder)["scores.json"])["trial"] == 0
    (folder / "scores.json").write_text('{"study_id": "another"}')
    with pytest.raises(api.InputError, match="another study"):
        api.export(study, folder)
    (folder / "notes.txt").touch()
    with pytest.raises(api.InputError, match=r"notes\.txt"):
        api.export(study, folder, force=True)
    pruned = next(trial for trial in study.trials if trial.state == "pruned")
    with pytest.raises(api.InputError, match="has no weights"):
        api.export(study, tmp_path / "new", trial=pruned.number)


@pytest.mark.parametrize("options", [[], ["--native", "--direction", "photo-to-sketch"]])
def test_translate_keeps_names_and_sizes_and_names_bad_files(exported, cli, tmp_path, options):
    (tmp_path / "in/more").mkdir(parents=True)
    sizes = {f"more/{n}.v2.png": (201, 253) for n in range(20)} | {
        "a b.jpg": (17, 40),
        "c.tif": (64, 64),
    }
    for name, size in sizes.items():
        Image.effect_noise(size, 50).save(tmp_path / "in" / name)
    (tmp_path / "in/broken.png").write_bytes(b"no")
    shutil.copy(tmp_path / "in/c.tif", tmp_path / "in/c.tiff")
    code, _, error = cli("translate", exported, "in", "--to", "out", *options)
    assert (code, "broken.png" in error, "c.tiff" in error) == (2, True, True)
    written = {
        str(p.relative_to(tmp_path / "out")): Image.open(p).size
        for p in (tmp_path / "out").rglob("*.png")
    }
    assert written == {f"{name[:-4]}.png": size for name, size in sizes.items()}


def test_translate_never_overwrites_its_inputs(exported, cli, own_faces, tmp_path):
    sketches = own_faces / "test/sketches"
    before = contents(sketches)
    (tmp_path / "link").symlink_to(sketches)
    for source in sketches, sketches / "synthetic-006.png":
        code, _, error = cli("translate", exported, source, "--to", "link")
        assert (code, "one of the inputs" in error) == (2, True)
    assert contents(sketches) == before


def test_the_python_api_translates_as_the_command_does(exported, faces, tmp_path):
    translator, sketch = api.load_export(exported), faces / "test/sketches/synthetic-006.png"
    assert translator.translate_files(sketch, tmp_path) == (1, [])
    assert np.array_equal(
        translator.translate(Image.open(sketch)), Image.open(tmp_path / sketch.name)
    )
