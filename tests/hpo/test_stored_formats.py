"""What a release wrote must open in every later one. `tests/stored` is never written again."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import hpo as api
from hpo.record.study import claimed, open_root
from hpo.results.leaderboard import as_json
from hpo.search.director import Director
from hpo.search.plan import search_plan
from hpo.settings.study_file import load_config
from hpo.workflows.origin import check_comparable
from hpo.workflows.presets import config_to_run
from model.data.dataset import read_splits
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.he_cyclegan.method import HECycleGAN
from model.inference.translation import translate_pixels
from model.inference.weights_file import read_generators
from model.method_import import stored_config
from model.training.trainer import Trainer
from search_spaces import PRESETS, RELEASE_0_3_PRESETS
from tests.support import REPOSITORY
from trainables import files

STORED = REPOSITORY / "tests/stored"


@pytest.fixture
def study(tmp_path):
    return api.open_study("format-1", shutil.copytree(STORED, tmp_path / "studies"))


def test_the_ledger_opens_and_resumes(study):
    assert [(t["state"], t["epochs"]) for t in as_json(study)["trials"]] == [
        ("completed", 2),
        ("paused", 1),
    ]
    assert study.trials[0].label == "baseline"
    fixed = study.origin["fixed"] | study.config.comparability()
    check_comparable(study.ledger, study.config, {"fixed": fixed})
    with claimed(study.root, study.name) as live:
        director = Director(live.ledger, search_plan(live.config, paired=True))
        assert [director.next_trial().number for _ in range(2)] == [1, 2]


def test_the_checkpoint_and_the_weights_still_mean_the_same_networks(study):
    splits = read_splits(study.storage.cached(files.IMAGES))
    train, folder = splits["train"], study.storage.child(files.trial_folder(1))
    trainer = Trainer(
        HECycleGAN(**study.trials[1].config), train.sketches, train.photos, torch.device("cpu")
    )
    trainer.restore(folder.cached(files.checkpoint(1)))
    stored, _ = read_generators(folder.cached(files.weights(1)), torch.device("cpu"))
    for generators in trainer.generators(), stored:
        photo = translate_pixels(generators.sketch_to_photo, train.sketches[:1])[0]
        np.testing.assert_allclose(
            photo, np.array(Image.open(STORED / "format-1/expected.png"), int), atol=1
        )
    assert trainer.train_epoch()["cycle"] > 0


def test_the_same_files_keep_their_fingerprint_and_split(tmp_path):
    for domain, shift in ("sketches", 0), ("photos", 100):
        (tmp_path / domain).mkdir()
        for number in range(8):
            Image.new("L", (8, 8), number + shift).save(tmp_path / domain / f"{number}.png")
    dataset = load_dataset(DataSource(str(tmp_path)), 32)
    assert (dataset.fingerprint, dataset.validation.sketch_names) == (
        "70c20ae260567ff9",
        ["5.png", "7.png"],
    )


def test_an_export_still_translates_and_describes_its_training(study, tmp_path):
    export = shutil.copytree(STORED / "format-1-export", tmp_path / "export")
    shutil.copy(STORED / "format-1/trials/1/weights-1.safetensors", export / "weights.safetensors")
    sketch = read_splits(study.storage.cached(files.IMAGES))["train"].sketches[0]
    photo = api.load_export(export).translate(Image.fromarray(sketch))
    expected = np.array(Image.open(STORED / "format-1/expected.png"), int)
    np.testing.assert_allclose(np.array(photo), expected, atol=1)
    config = load_config(export / "config.yaml", searches=False)
    assert config.base == stored_config(study.trials[1].config)


@pytest.mark.parametrize(
    ("name", "epochs", "searches_more"), [("format-1", 9, False), ("new", 30, True)]
)
def test_a_study_of_format_1_keeps_the_preset_that_it_began_with(
    study, name, epochs, searches_more
):
    config = config_to_run("quick", {"trials": 20}, "demo", name, study.root.uri)
    assert (config.epochs, config.trials) == (epochs, 20)
    assert ("projected_weight" in config.space) == searches_more


@pytest.mark.parametrize(
    ("presets", "changes", "expected"),
    [
        (RELEASE_0_3_PRESETS, {}, (12, 15, 5)),
        (RELEASE_0_3_PRESETS, {"epochs": 4}, (12, 4, 1)),
        (PRESETS, {}, (8, 30, 6)),
        (PRESETS, {"epochs": 15}, (8, 15, 6)),
    ],
)
def test_a_later_study_keeps_its_preset_too(tmp_path, presets, changes, expected):
    fixed = load_config("quick", changes, presets=presets).comparability()
    with claimed(open_root(tmp_path), "quick") as begun:
        begun.ledger.begin("quick", "fid", fixed=fixed)
    config = config_to_run("quick", changes, "demo", None, tmp_path)
    assert (config.trials, config.epochs, config.score_every) == expected
    assert config.comparability() == fixed
