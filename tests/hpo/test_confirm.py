import html
import json
import shutil
import signal
import statistics

import pytest

from hpo.record.study import open_study
from hpo.workflows.confirm import choose_winner, sentence
from tests.hpo.test_search import with_scores
from tests.support import hpo, study_file


def test_the_winner_is_best_on_average_and_never_broke():
    def runs(*scores):
        return [
            with_scores(0, score or 0, state="completed" if score else "diverged")
            for score in scores
        ]

    assert (
        choose_winner({"lucky": runs(1, 20), "steady": runs(8, 9), "fragile": runs(1, None)})
        == "steady"
    )


@pytest.mark.parametrize(
    ("fids", "finding"),
    [((50, 51, 52), "beats"), ((70, 95, 110), "is within noise"), ((150, 151, 152), "is worse")],
)
def test_the_sentence_claims_only_what_is_beyond_noise(fids, finding):
    winner, baseline = (
        [{"fid": fid, "influence": {"fid": [1, -1] * 5}} for fid in side]
        for side in (fids, (99, 100, 101))
    )
    assert sentence(3, winner, baseline, "fid").startswith(f"Trial 3 {finding}")


def test_confirm_resumes_chooses_on_validation_and_then_scores_the_test_set(
    finished, tmp_path, cli
):
    storage = tmp_path / "studies"
    shutil.copytree(finished.storage / "tiny", storage / "tiny")
    command = "confirm", "tiny", "--seeds", 2, "--finalists", 1, "--json"
    command += "--set", "resources.parallel=2", "--set", "tracking.log_model=false"
    with hpo(tmp_path, *command) as run:
        run.until(lambda: "epoch 2/4" in run.output)
        run.popen.send_signal(signal.SIGTERM)
        run.finish(143)
    verdict = hpo(tmp_path, *command).finish().json()

    means = {label: statistics.fmean(scores) for label, scores in verdict["validation"].items()}
    number = verdict["winner"]["trial"]
    assert min(means, key=means.get) == (f"trial {number}" if number else "baseline")
    assert [len(set(scores)) for scores in verdict["validation"].values()] == [2, 2]
    assert (verdict["baseline"]["trial"], verdict["protocol"]["real"]) == (0, 3)
    assert 0 < verdict["floor_fid"] < verdict["winner"]["fid"]
    for name in "fid", "dino_fd", "lpips", "ssim":
        low, high = verdict["winner"]["intervals"][name]
        assert -1 <= low < verdict["winner"][name] < high
    study = open_study("tiny", storage)
    assert (len(study.trials), study.best.number) == (4, verdict["winner"]["trial"])
    assert verdict["sentence"] in html.unescape((storage / "tiny/results/report.html").read_text())
    assert json.loads(cli(*command)[1]) == verdict
    assert (verdict["protocol"]["name"], "trial 0" in cli(*command[:6])[1]) == ("as-saved", False)


def test_variants_train_over_seeds_and_their_names_stay_text(faces, tmp_path, cli):
    name = "=<b>a</b> & 50%|$x$"
    variants = {"plain": {"mswed_depth": 0}, name: {"eca": False}}
    path = study_file(tmp_path, data=str(faces), space={}, variants=variants, seeds=2, epochs=1)
    hpo(tmp_path, "run", path).finish()
    trials = open_study("tiny", tmp_path / "studies").trials
    assert sorted((t.label, t.config["seed"]) for t in trials) == sorted(
        (n, s) for n in variants for s in (0, 1)
    )
    results = {
        p.name: p.read_text()
        for p in (tmp_path / "studies/tiny/results").iterdir()
        if p.suffix != ".png"
    }
    assert "<b>a</b>" not in results["report.html"]
    assert f",'{name}," in results["leaderboard.csv"]
    assert r"=\<b\>a\</b\> \& 50%\|$x$ | 2 |" in results["table.md"]
    assert r"\& 50\%" in results["table.tex"]
    assert "variants.plain has changed" in cli("run", path, "--set", "variants.plain.beta=1")[2]
