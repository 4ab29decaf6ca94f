import json

import jsonschema
import pytest
import yaml

from hpo.settings.schema import study_schema
from hpo.settings.study_file import changed, load_config, parse_changes
from model.errors import InputError
from model.he_cyclegan.method import HECycleGAN
from search_spaces import PRESETS

CLEAN = """\
# café
data: my faces
trials: 10
model:
  generator_lr: 0.0002
  flip: true
space:
  eca: [true, false]
  alpha: {low: 0.001, high: 20}
"""


def load(tmp_path, content):
    (tmp_path / "s.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(tmp_path / "s.yaml")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.0002", "2e-4").replace("0.001", "1E-3"),
        CLEAN.replace("true", "yes").replace("false", "Off"),
        CLEAN.replace("10\n", "010\n"),
        CLEAN.replace("10\n", '"10"  \n'),
        f"---\n{CLEAN}budget:\n---\n",
        CLEAN.replace("  flip: true", "  <<: {flip: true, generator_lr: 1}"),
    ],
)
def test_files_as_people_save_them_mean_the_same(tmp_path, saved):
    clean, config = load(tmp_path, CLEAN), load(tmp_path, saved)
    assert config.data.path == str(tmp_path / "my faces")
    assert (config.base, config.trials) == (clean.base, 10)
    assert config.search_space(True).distributions == clean.search_space(True).distributions


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (CLEAN + "trials: 3", r"line 10: trials is given twice \(also line 3\)"),
        (CLEAN.replace("trials", "trails"), "line 3: trails: unknown key; did you mean trials"),
        (CLEAN.replace("flip", "flipp"), "line 6: .*did you mean flip"),
        (CLEAN.replace("  flip", "\tflip"), "line 6: .*not tabs"),
        (CLEAN.replace("0.0002", "0,0002"), "line 5: model.generator_lr: '0,0002'"),
        (CLEAN.replace("0.0002", "nan"), "line 5: model.generator_lr is nan"),
        (CLEAN.replace("0.001", "30"), r"line 9: space.alpha: low \(30\) is above high"),
        (CLEAN.replace("0.001", "0, log: true"), "line 9: .*above 0"),
        (CLEAN.replace("0.001", "-1"), "line 9: space.alpha is -1"),
        (CLEAN.replace("trials: 10", "trials: yes"), "line 3: trials"),
        (CLEAN + "  flip: [true]", "line 10: space.flip is also fixed"),
        (CLEAN + "  image_size: [64, 128]", "line 10: .*comparable"),
        (CLEAN + "  mswed_depth: {low: 0, high: 7}", "line 10: .*allows 0 to 6"),
        (CLEAN + "image_size: 64", "did you mean model.image_size"),
        (CLEAN + "resources: {gpus: 2}", "line 10: resources.gpus: a trial uses 0 to 1 GPU"),
        (CLEAN + "resources: {gpus: [1]}", "line 10: resources.gpus"),
        (CLEAN + "tracking: {uri: 'http://me:hunter2@host'}", "^(?!.*hunter2).*holds a login"),
        (CLEAN.encode("cp1252"), "line 1: .*save it as UTF-8"),
        ("a: &a [*a]", "expands to over"),
        ("", "holds no settings"),
    ],
)
def test_mistakes_name_their_line(tmp_path, written, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, written)


def test_set_fixes_a_searched_field_and_resizes_the_depth_range(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    changes = parse_changes(
        ["model.alpha=3", "model.image_size=32", "space.beta=[1, 2]", "space.eca=null"]
    )
    config = load_config("quick", changes, "~/faces")
    space = config.search_space(True).distributions
    assert (config.base.alpha, space["mswed_depth"].high, space["beta"].choices) == (3, 3, (1, 2))
    assert not {"alpha", "eca"} & space.keys()
    assert config.data.path == str(tmp_path / "faces")


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_fit_the_schema_and_survive_being_stored(preset):
    jsonschema.validate(yaml.safe_load(PRESETS[preset].read_text()), study_schema([HECycleGAN]))
    config = load_config(preset)
    assert changed(config, {}).as_written() == config.as_written()


def test_the_printed_schema_catches_a_misspelt_field(cli):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"space": {"alfa": [1]}}, json.loads(cli("schema")[1]))


def test_a_value_that_fits_no_form_is_told_all_of_them():
    with pytest.raises(InputError, match=r"judge\.stage: .*integer.*'last', and it is 'fc7'"):
        load_config("identity", {"recognition.judge.stage": "fc7"})


def test_the_paper_preset_is_the_papers_scale():
    config = load_config("paper")
    assert (config.base.baseline(), config.resources.gpus) == (HECycleGAN(), 1)


@pytest.mark.parametrize(("epochs", "rungs"), [(2, []), (9, [2, 8]), (500, [20, 80, 320])])
def test_the_first_rung_follows_the_epochs(tmp_path, epochs, rungs):
    config = load(tmp_path, f"epochs: {epochs}")
    assert config.rungs == changed(config, {}).rungs == rungs


@pytest.mark.parametrize(
    ("folder", "searches", "is_kept"),
    [
        ("drawn", True, True),
        ("drawn", False, True),
        ("{data}/drawn", True, True),
        ("/other/data/drawn", True, False),
        ("s3://bucket/drawn", False, False),
        ("laid/out/otherwise", False, False),
    ],
)
def test_data_on_the_command_line_is_never_ignored(tmp_path, folder, searches, is_kept):
    (tmp_path / "data/drawn").mkdir(parents=True)
    named = dict.fromkeys(("sketches", "photos"), folder.format(data=tmp_path / "data"))
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"data": {"folders": {"train": named}}}))
    source = load_config(tmp_path / "s.yaml", data=tmp_path / "data", searches=searches).data
    assert (source.path, bool(source.folders)) == (str(tmp_path / "data"), is_kept)


@pytest.mark.parametrize(
    ("changes", "scored"),
    [
        ({}, {2, 6, 12, 18, 24, 30}),
        ({"epochs": 3}, {1, 2, 3}),
        ({"epochs": 4, "score_every": 4}, {2, 4}),
    ],
)
def test_a_preset_that_is_cut_short_scores_every_epoch(changes, scored):
    assert load_config("quick", changes).scored_epochs == scored
