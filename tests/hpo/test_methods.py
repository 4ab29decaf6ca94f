"""Pix2Pix, and the user's own method of docs/methods.md, through the real commands."""

import dataclasses
import json
import re
import shlex
import shutil
import sys
import types

import numpy as np
import pytest
import yaml
from PIL import Image

import hpo as api
from hpo.record.study import open_study
from hpo.search.plan import search_plan
from hpo.search.sampler import suggest
from hpo.settings.study_file import load_config
from model import method_import
from model.errors import InputError
from model.pix2pix.method import Pix2Pix
from tests.support import REPOSITORY, hpo, study_file

PAGE = (REPOSITORY / "docs/methods.md").read_text()
(EXAMPLE,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
SMALL = "trials=3 epochs=1 model.image_size=32 model.width=4 model.residual_blocks=1"
SHORTER = {
    "run": [f"--set={change}" for change in SMALL.split()],
    "confirm": ["--seeds=2", "--finalists=1"],
}


@pytest.fixture
def write_method(tmp_path, monkeypatch):
    """Writes `mine.py` in the working directory, and forgets it afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(method_import, "_imported", {})
    monkeypatch.setattr(method_import, "_user_modules", {})
    head = "from dataclasses import dataclass\nfrom typing import Literal\nimport hpo\n"
    yield lambda text: (tmp_path / "mine.py").write_text(head + text)
    sys.modules.pop("mine", None)


def test_the_documented_method_runs_and_its_results_open_without_its_code(faces, tmp_path, cli):
    assert len(EXAMPLE.splitlines()) < 60
    source = tmp_path / "smooth.py"
    source.write_text(EXAMPLE)
    shutil.copytree(faces, tmp_path / "faces")
    shutil.copytree(faces / "test/sketches", tmp_path / "new-sketches")
    for line in re.findall(r"^hpo (.*smooth.*)$", PAGE, re.MULTILINE):
        verb, *arguments = shlex.split(line)
        if verb in SHORTER:
            hpo(tmp_path, verb, *arguments, *SHORTER[verb]).finish()
        else:
            source.write_text("raise SystemExit('imported on the word of a stored file')")
            assert cli(verb, *arguments)[0] == 0
    study = open_study("smooth", tmp_path / "studies")
    assert study.verdict["winner"]["fid"] > 0
    assert study.trials[2].params["activation"] in ("relu", "gelu")
    assert study.trials[2].epochs[0].losses["smoothness"] > 0
    assert len(list((tmp_path / "smooth-photos").glob("*.png"))) == 3
    assert "activation" in cli("status", "smooth")[1]
    assert cli("report", "smooth", "--to", "report.html")[0] == 0
    code, _, error = cli("confirm", "smooth")
    assert (code, "--method smooth:Smooth" in error) == (2, True)


@pytest.fixture(scope="module")
def backwards(tmp_path_factory, faces):
    """Two methods side by side, from photos to sketches, at a size that is not square."""
    folder = tmp_path_factory.mktemp("backwards")
    path = study_file(
        folder,
        data=str(faces),
        direction="photo-to-sketch",
        model={"image_size": [32, 40], "width": 4, "residual_blocks": 1},
        space={},
        variants={"LSCIT": {"long_cycle_weight": 10}, "Pix2Pix": {"method": "pix2pix"}},
        seeds=1,
        epochs=2,
    )
    hpo(folder, "run", path).finish()
    study = open_study("tiny", folder / "studies")
    api.export(study, folder / "export", trial=1)
    return types.SimpleNamespace(study=study, export=folder / "export")


def test_a_variant_may_name_another_method(backwards):
    study = backwards.study
    assert [trial.config["method"] for trial in study.trials] == ["he-cyclegan", "pix2pix"]
    assert study.trials[1].config["image_size"] == [32, 40]
    assert study.trials[1].epochs[0].losses.keys() >= {"adversarial", "l1"}
    assert "| Pix2Pix | 1 |" in study.storage.read("results/table.md").decode()


def test_pix2pix_exports_and_translates_its_one_direction(backwards, faces, cli, tmp_path):
    assert [path.name for path in backwards.export.glob("*.onnx")] == ["photo_to_sketch.onnx"]
    assert cli("translate", backwards.export, faces / "test/photos", "--to", "out")[0] == 0
    assert Image.open(tmp_path / "out/synthetic-006.png").size == (128, 128)
    other_way = "--to", "back", "--direction", "sketch-to-photo"
    code, _, error = cli("translate", backwards.export, faces / "test/sketches", *other_way)
    assert (code, "translates photo-to-sketch" in error) == (2, True)


def test_init_goes_on_from_an_exports_weights(backwards, faces, cli, tmp_path):
    still = "--set=epochs=1", "--set=model.generator_lr=1e-12", f"--set=init={backwards.export}"
    command = "train", backwards.export / "config.yaml", "--data", faces, "--to", "further"
    assert cli(*command, *still)[0] == 0
    photo = Image.open(faces / "test/photos/synthetic-006.png")
    before, after = (
        np.array(api.load_export(folder).translate(photo, "photo-to-sketch"), int)
        for folder in (backwards.export, tmp_path / "further")
    )
    assert np.abs(before - after).max() <= 1
    assert yaml.safe_load((tmp_path / "further/config.yaml").read_text())["init"] == "export"
    assert json.loads((tmp_path / "further/scores.json").read_text())["init"]["least_share"] == 1
    code, _, error = cli(*command, "--force", *still, "--set=model.width=8")
    assert (code, "add --set model.width=4" in error) == (2, True)


def test_a_preset_gives_pix2pix_its_scale_and_nothing_else():
    config = load_config("quick", {"method": "Pix2Pix"})
    (baseline,) = search_plan(config, paired=True).queued
    assert baseline.config == Pix2Pix(image_size=64, width=16, epochs=30)
    assert config.space.keys() == Pix2Pix.default_space.keys()
    assert config.search_space(True).distributions["unet_depth"].high == 6


def test_a_users_file_may_not_name_another_methods_field(tmp_path):
    with pytest.raises(InputError, match=r"line \d+: model.pool_size: pix2pix has no field"):
        load_config(study_file(tmp_path, method="pix2pix", space={}))


def test_fields_of_every_plain_type_are_searched_and_stored(write_method):
    write_method("""
@dataclass(frozen=True)
class Mine(hpo.Pix2Pix):
    note: str = "a"
    kernel: Literal[3, 5] = 3
    betas: tuple[float, float] = (0.5, 0.9)
    offset: float | None = None
""")
    ranges = {
        "note": ["a", "007"],
        "kernel": {"choices": ["5"], "when": {"note": ["a", "007"]}},
        "betas": [["0", "0.99"]],
        "offset": {"low": "-2", "high": "-1"},
    }
    config = load_config("quick", {"method": "mine:Mine", "space": ranges})
    space = config.search_space(True)
    drawn = space.config(suggest(space, [], [1], 0))
    assert (drawn.note in ("a", "007"), drawn.kernel, drawn.betas) == (True, 5, (0, 0.99))
    assert -2 <= drawn.offset <= -1
    assert method_import.stored_config(drawn.as_dict()) == drawn
    assert space.nearest(drawn.as_dict()).items() <= dataclasses.asdict(drawn).items()
    assert [module.__name__ for module in method_import.user_modules()] == ["mine"]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "pix2px", "did you mean pix2pix"),
        ("", "absent:Mine", "No module named 'absent'"),
        ("1 / 0", "mine:Mine", "ZeroDivisionError"),
        ("class Mine: ...", "mine:Mine", "no subclass of hpo.Method"),
        ("class Mine(hpo.Pix2Pix):\n  gain: float = 1", "mine:Mine", "needs @dataclass"),
        ("@dataclass(frozen=True)\nclass Mine(hpo.Pix2Pix):\n  gain: int", "mine:Mine", "default"),
    ],
)
def test_a_method_that_cannot_be_used_is_told_why(write_method, text, name, message):
    write_method(text)
    with pytest.raises(InputError, match=message):
        load_config("quick", {"method": name})


def test_a_stored_name_imports_nothing(write_method):
    write_method("raise SystemExit('imported')")
    for name in "mine:Mine", "os:system":
        with pytest.raises(method_import.MethodNotGiven):
            method_import.stored_config({"method": name})


def test_init_refuses_a_test_set_with_people_whom_the_export_has_seen(backwards, own_faces, cli):
    for domain in "sketches", "photos":
        (own_faces / "train" / domain / "synthetic-000.png").rename(
            own_faces / "test" / domain / "renamed.png"
        )
        (own_faces / "test" / domain / "synthetic-006.png").rename(
            own_faces / "train" / domain / "synthetic-006.png"
        )
    command = "train", backwards.export / "config.yaml", "--data", own_faces, "--to", "further"
    code, _, error = cli(*command, f"--set=init={backwards.export}")
    assert (code, "has seen the people of 2 test images (renamed.png" in error) == (2, True)
