import re
import shutil

import pytest

from hpo.record.ledger import Ledger
from hpo.record.study import Study, open_root
from hpo.results import analysis
from tests.hpo.simulation import Simulation


def simulated_study(finished, tmp_path, score, **settings):
    simulation = Simulation(**settings)
    simulation.ledger.begin("tiny", **finished.study.origin)
    simulation.ledger.note("code", finished.study.ledger.notes["code"])
    simulation.ledger.note("settings", simulation.config.as_written())
    simulation.run(score)
    shutil.copytree(
        finished.storage / "tiny",
        tmp_path / "studies/tiny",
        ignore=shutil.ignore_patterns("trials"),
    )
    (tmp_path / "studies/tiny/ledger.jsonl").write_bytes(simulation.journal)
    return Study(open_root(tmp_path / "studies"), "tiny", Ledger(bytes(simulation.journal)), False)


def test_importance_counts_pruned_trials_and_edges_are_flagged(finished, tmp_path, cli):
    space = {name: {"low": 1, "high": 20} for name in ("alpha", "beta")} | {
        "hffe_tap1": [True, False]
    }
    study = simulated_study(
        finished,
        tmp_path,
        lambda c, epoch: c["beta"] + 1 / epoch,
        trials=80,
        space=space,
        scheduler={"reduction": 8},
    )
    assert len(analysis.searched_standings(study)) == 79
    assert sum(trial.state == "pruned" for trial in study.trials) > 65
    assert analysis.importance(study)["beta"] > 0.5
    assert any(
        re.match(r"beta is .* low end of 1 to 20", note) for note in analysis.values_at_edges(study)
    )
    compute = analysis.compute(study)
    assert compute.epochs_trained < compute.epochs_unpruned / 3 == 240
    assert cli("report", "tiny", "--to", "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<img"), "edge of its range" in page) == (3, True)


@pytest.mark.parametrize("lines", [4, 5, 9])
def test_a_report_of_a_study_that_has_barely_begun(finished, tmp_path, cli, lines):
    ledger = shutil.copytree(finished.storage / "tiny", tmp_path / "studies/tiny") / "ledger.jsonl"
    ledger.write_bytes(b"".join(ledger.read_bytes().splitlines(keepends=True)[:lines]))
    with open_root(tmp_path / "studies/tiny").claim_journal():
        assert cli("report", "tiny", "--to", "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "Still running" in page
    assert "No trial has completed yet" in page
