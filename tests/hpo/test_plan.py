"""What a study queues, and what it remembers of how it was begun."""

import shutil

import pytest
import yaml

from hpo.record.study import claimed, open_root, open_study
from hpo.results.configuration import as_yaml
from hpo.search.plan import search_plan
from hpo.search.spending import Spending
from hpo.settings.scheduler import Budget
from hpo.settings.study_file import load_config
from hpo.workflows import preparation
from hpo.workflows.checks import check
from tests.hpo.simulation import Simulation
from tests.support import study_file


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished.storage, tmp_path / "studies")


def test_a_guess_is_trained_as_typed_in_fields_that_are_searched_or_not():
    config = load_config("quick", {"guesses": [{"perceptual_weight": 50, "edge_weight": 0}]})
    guess = search_plan(config, paired=True).queued[1].config
    assert (guess.perceptual_weight, guess.edge_weight, guess.generator_lr) == (50, 0, 2e-4)
    assert search_plan(config, paired=False).queued[1].config.perceptual_weight == 0


def test_an_edited_guess_is_trained_once_even_in_a_finished_study():
    first = Simulation(trials=4, guesses=[{"alpha": 1}, {"alpha": 2}])
    first.run()
    edited = Simulation(bytes(first.journal), trials=4, guesses=[{"alpha": 2}, {"alpha": 3}])
    trials = edited.run()
    assert [(t.config["alpha"], t.state) for t in trials[4:]] == [(3, "completed")]
    again = Simulation(bytes(edited.journal), trials=4, guesses=[{"alpha": 3}])
    assert len(again.run()) == 5


def test_variants_obey_the_budget(faces, tmp_path):
    config = load_config("ablation", {"budget.gpu_hours": 1, "model.image_size": 32}, faces)
    assert check(config, tmp_path).plan.budget.gpu_hours == 1


def test_a_study_keeps_the_first_rung_that_it_began_with(faces, tmp_path):
    def checked(**scheduler):
        path = study_file(tmp_path, data=str(faces), scheduler=scheduler)
        return check(load_config(path), tmp_path)

    with claimed(open_root(tmp_path), "tiny") as study:
        preparation.begin_study(study, checked(first_rung=1))
    assert checked().plan.asha.rungs == [1]


def test_a_resume_adds_its_code_version_and_keeps_the_first(finished, copied, monkeypatch):
    monkeypatch.setattr(preparation, "code_version", lambda: {"source": "newer"})
    for _ in range(2):
        with claimed(open_root(copied), "tiny") as study:
            preparation.note_settings(study, study.config)
    notes = open_study("tiny", copied).ledger.notes
    assert notes["code"] == finished.study.ledger.notes["code"]
    assert notes["later code"] == [{"source": "newer"}]


@pytest.mark.parametrize(("folder", "is_kept"), [("/home/me/drawn", False), ("drawn", True)])
def test_an_exports_settings_name_no_place_on_this_machine(copied, folder, is_kept):
    study = open_study("tiny", copied)
    settings = study.ledger.notes["settings"]
    settings["init"] = "/home/me/export"
    settings["data"]["pairs"] = "/home/me/pairs.csv"
    settings["data"]["folders"] = {"train": {"sketches": folder, "photos": "shot"}}
    text = as_yaml(study, study.best)
    assert "/home/me" not in text
    assert bool(yaml.safe_load(text)["data"]["folders"]) == is_kept


def test_an_estimate_counts_only_the_epochs_that_the_budget_pays_for():
    spending = Spending(Budget(gpu_hours=1), [])
    spending.charge_for(0.5)
    assert spending.epochs_left(seconds_an_epoch=36, trials_at_once=8) == 200
    by_time = Spending(Budget(minutes=60), []).epochs_left(seconds_an_epoch=36, trials_at_once=8)
    assert by_time == pytest.approx(800, rel=0.01)
