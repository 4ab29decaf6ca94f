"""The leaderboard and the report, on made-up and recorded curves."""

import csv
import html
import io
import json
import re
import shutil

import optuna
import pytest
import yaml
from optuna.distributions import CategoricalDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage

from hpo.record.study import claimed, open_root
from hpo.record.trial import Trial
from hpo.results import analysis, effects, leaderboard
from hpo.results.report import report_html
from hpo.settings.scheduler import Scheduler
from tests.hpo.made_up import made_up_study, published
from tests.support import REPOSITORY
from trainables.messages import Epoch

SPACE = {name: {"low": 1, "high": 20} for name in ("alpha", "beta")} | {"hffe_tap1": [True, False]}


@pytest.fixture
def storage(tmp_path):
    return tmp_path / "studies"


def text_of(study):
    return " ".join(html.unescape(re.sub("<[^>]+>", "", report_html(study, {}))).split())


def crossing(config, epoch):
    """A high alpha starts much faster and ends the same. Only beta decides the end."""
    return 100 + (20 - config["alpha"]) * 8 * max(0, 3 - epoch) + config["beta"] * epoch / 9 - epoch


def test_what_mattered_is_the_final_effect_where_curves_cross(storage, cli, tmp_path):
    scheduler = {"first_rung": 1, "reduction": 3}
    study = made_up_study(storage, score=crossing, trials=70, space=SPACE, scheduler=scheduler)
    final, early = effects.final_effects(study), effects.early_effects(study)
    assert (final.beyond_chance, final.epoch) == (["beta"], 9)
    assert final.shares["beta"] > 0.9
    assert (early.beyond_chance[0], early.trial_count) == ("alpha", 69)  # Pruned trials count.
    assert cli("report", "tiny", "--to", "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "beyond chance on <b>beta</b>" in page
    assert "What gave a fast start" in page
    assert page.count("<img") == 7


def test_the_report_says_how_much_of_the_gain_needed_the_pairing(storage):
    def score(config, epoch):
        return 100 - 10 * (config["alpha"] == 3) - 30 * bool(config["perceptual_weight"])

    paired = {"alpha": 3, "perceptual_weight": 5}
    both = made_up_study(storage, score=score, trials=3, guesses=[{"alpha": 3}, paired])
    assert "about 75% of the winner's gain needed the pairing" in text_of(both)
    alone = made_up_study(storage, "alone", score=score, trials=2, guesses=[paired])
    assert "cannot say how much of the gain is the pairing's" in text_of(alone)
    assert "What the pairing gives" not in text_of(made_up_study(storage, "none", trials=3))


@pytest.mark.parametrize(("alpha", "warnings"), [(0, 0), (1, 1)])
def test_no_wider_range_is_advised_for_a_value_that_can_go_no_further(storage, alpha, warnings):
    guess = {"alpha": alpha, "generator_lr": 2e-3}
    study = made_up_study(storage, trials=2, guesses=[guess])
    assert len(analysis.values_at_edges(study)) == warnings


def recorded_trials(reduction):
    """The recorded random search, cut as rungs from epoch 1 would have cut it."""
    rows = list(csv.DictReader((REPOSITORY / "benchmarks/curves/quick.csv").open()))[1:]
    curves = [[float(row.pop(f"epoch_{epoch}")) for epoch in range(1, 10)] for row in rows]
    lengths, going = [9] * len(rows), list(range(len(rows)))
    for rung in Scheduler(first_rung=1, reduction=reduction).rungs(9) if reduction else ():
        going.sort(key=lambda index: min(curves[index][:rung]))
        for index in going[-(-len(going) // reduction) :]:
            lengths[index] = rung
        going = going[: -(-len(going) // reduction)]
    return [
        Trial(
            number,
            {name: float(value) for name, value in row.items()},
            {},
            state="completed" if length == 9 else "pruned",
            epochs=tuple(Epoch(n, scores={"fid": f}) for n, f in enumerate(curve[:length], 1)),
        )
        for number, (row, curve, length) in enumerate(zip(rows, curves, lengths, strict=True), 1)
    ]


@pytest.mark.parametrize("reduction", [None, 2, 3, 4])
def test_tap_1_starts_fast_and_does_not_matter_in_the_recorded_curves(reduction):
    trials = recorded_trials(reduction)
    final = effects.effects_at(trials, 9)
    assert effects.effects_at(trials, 1).beyond_chance[0] == "hffe_tap1"
    assert "hffe_tap1" not in [*final.beyond_chance, *list(final.shares)[:1]]
    if reduction is None:
        assert final.beyond_chance[0] == "generator_lr"


def test_thin_evidence_fixed_settings_edges_and_missing_pairs_are_named(storage):
    model = {"image_size": 32, "flip": True, "constant_fraction": 0.5}
    guess = [{"beta": 1, "alpha": 5}]
    settings = {"space": SPACE, "model": model, "guesses": guess, "trials": 8, "pairs": 0}
    made_up_study(storage, score=lambda c, epoch: c["beta"] + 1 / epoch, **settings)
    with claimed(open_root(storage), "tiny") as study:
        study.ledger.note("later code", [{"source": "second"}])
    assert analysis.fixed_differences(study) == {
        "flip": (False, [True]),
        "constant_fraction": (0.2, [0.5]),
    }
    assert analysis.values_at_edges(study) == ["beta is 1, at the low end of 1 to 20."]
    compute = analysis.compute(study)
    assert compute.epochs_trained < compute.epochs_unpruned == 72
    text = text_of(study)
    for expected in "too thin", "flip is off in the baseline", "Nothing pairs", "source second":
        assert expected in text


def test_variants_of_two_methods_are_led_by_the_mean_and_keep_their_names_as_text(storage, cli):
    lucky, steady = "lucky", "=steady\x1b[2J$"
    variants = {lucky: {"method": "pix2pix"}, steady: {}}

    def score(config, epoch):
        return [50, 200, 200][config["seed"]] if config["method"] == "pix2pix" else 100.0

    settings = {"variants": variants, "space": {}, "epochs": 1, "model": {"image_size": [32, 40]}}
    made_up_study(storage, score=score, direction="photo-to-sketch", **settings)
    study = published(storage)
    assert study.best.label == steady
    assert [trial.label for trial in leaderboard.in_order(study)] == [steady] * 3 + [lucky] * 3
    assert yaml.safe_load(study.storage.read("results/best.yaml"))["method"] == "he-cyclegan"
    outputs = [cli("status", "tiny", *more)[1] for more in ([], ["--csv"], ["--curves"])]
    outputs.append(study.storage.read("results/report.html").decode())
    assert r"=steady\x1b[2J$ leads with a mean validation fid of 100 over 3 seeds" in outputs[0]
    assert r",'=steady\x1b[2J$," in outputs[1]
    assert "generated sketches" in outputs[3]
    assert not any("\x1b" in output for output in outputs)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_text_and_list_fields_of_a_method_that_is_not_at_hand(storage, cli, tmp_path):
    made_up_study(storage, trials=1)
    choices = {"norm": ("batch", "$group_\x07", "none"), "kernels": ((3, 3), (5, 7))}
    spans = {name: CategoricalDistribution(values) for name, values in choices.items()}
    with claimed(open_root(storage), "tiny") as study:
        for number in range(1, 13):
            params = {name: values[number % len(values)] for name, values in choices.items()}
            study.ledger.add(params, spans, params | {"method": "absent:Net", "seed": 0})
            study.ledger.record(number, Epoch(1, scores={"fid": 20.0 * (number % 3) + number}))
            study.ledger.set_state(number, "completed")
    assert r"$group_\x07  [5, 7]" in cli("status", "tiny")[1]
    assert cli("report", "tiny", "--to", "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "beyond chance on <b>norm</b>" in page
    assert "\x07" not in page


def test_the_leaderboard_shows_what_was_searched_in_any_width(storage):
    space = {"perceptual_weight": {"low": 1, "high": 9}, "discriminator_lr": [1e-4, 1e-3]}
    study = made_up_study(storage, space=space, trials=40, score=lambda c, e: 99 - e - c["seed"])
    heading, first = leaderboard.as_table(study, 200).splitlines()[:2]
    assert set(heading.split()[7:]) == set(space)
    assert "winner" in first
    narrow = leaderboard.as_table(study, 60)
    assert max(map(len, narrow.splitlines())) <= 60
    assert set(space) <= set(narrow.split())


def test_curves_come_as_csv_in_python_and_in_optuna(storage, cli, tmp_path):
    study = made_up_study(storage, trials=5)
    expected = [(t.number, e.number, e.scores["fid"]) for t in study.trials for e in t.epochs]
    assert [(row["trial"], row["epoch"], row["fid"]) for row in study.curves()] == expected
    for _ in range(2):  # It replaces its own file.
        assert cli("status", "tiny", "--curves", "curves.csv")[0] == 0
    rows = csv.DictReader(io.StringIO((tmp_path / "curves.csv").read_text("utf-8-sig")))
    assert [(int(row["trial"]), int(row["epoch"]), float(row["fid"])) for row in rows] == expected
    assert cli("status", "tiny", "--csv", "curves.csv")[0] == 2

    copy = shutil.copy(storage / "tiny/ledger.jsonl", tmp_path / "copy.log")
    loaded = optuna.load_study(
        study_name="tiny", storage=JournalStorage(JournalFileBackend(str(copy)))
    )
    assert loaded.best_trial.number == json.loads(cli("status", "tiny", "--json")[1])["best"]


@pytest.mark.parametrize("lines", [4, 5, 9])
def test_a_report_of_a_study_that_has_barely_begun(storage, tmp_path, cli, lines):
    made_up_study(storage, trials=3)
    ledger = storage / "tiny/ledger.jsonl"
    ledger.write_bytes(b"".join(ledger.read_bytes().splitlines(keepends=True)[:lines]))
    with open_root(storage / "tiny").claim_journal():
        assert cli("report", "tiny", "--to", "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "Still running" in page
    assert "No trial has completed yet" in page
