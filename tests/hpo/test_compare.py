"""One protocol for studies, exports and folders, and what `hpo compare` makes of them."""

import csv
import dataclasses
import io
import json
import shutil
import types

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats

import hpo as api
from hpo.record.study import claimed, open_root
from hpo.results.comparison_figure import draw_figure
from hpo.workflows.compare import compare
from hpo.workflows.preparation import study_inputs
from hpo.workflows.test_scoring import score_test_set
from model.data.dataset import encode_splits, read_splits
from model.inference.weights_file import encode_weights, read_generators
from model.metrics.evaluator import Evaluator
from model.metrics.names import TEST_SCORES
from tests.torch_settings import default_dtype, lower_matmul_precision
from trainables import files


def scores_of(row):
    return {name: row[name] for name in TEST_SCORES}


@pytest.fixture(scope="module")
def compared(finished, exported, faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    api.load_export(exported).translate_files(faces / "test/sketches", folder / "made")
    entries = {
        "Export": exported,
        "Folder": folder / "made",
        "Study": "tiny",
        "_Sketches $\x1b": faces / "test/sketches",
    }
    result = compare(entries, faces, folder / "out", storage=finished.storage, size=32)
    return types.SimpleNamespace(made=folder / "made", out=folder / "out", **result)


@pytest.fixture
def score(finished, tmp_path):
    """Test scoring of a copy of the study, with the jobs run in this process."""
    shutil.copytree(finished.storage / "tiny", tmp_path / "tiny")
    (tmp_path / "_weights").symlink_to(finished.storage / "_weights")

    def run_jobs(function, inputs, jobs):
        score.jobs += jobs
        return (function(inputs, *job) for job in jobs)

    def score(*numbers):
        score.jobs = []
        with claimed(open_root(tmp_path), "tiny") as study:
            trials, engine = [study.trials[n] for n in numbers], types.SimpleNamespace(map=run_jobs)
            inputs = dataclasses.replace(study_inputs(study, []), threads=torch.get_num_threads())
            return score_test_set(study, trials, engine, inputs)

    return score


def test_a_study_an_export_and_its_translations_score_alike(compared, score, finished, faces, cli):
    evaluated = cli("evaluate", compared.made, faces / "test/photos", "--size", 32, "--json")
    (tested,) = score(finished.study.best.number).values()
    for row in *compared.rows[1:3], json.loads(evaluated[1]), tested:
        assert scores_of(row) == pytest.approx(scores_of(compared.rows[0]), rel=1e-4)
    assert tested["protocol"] == compared.protocol["name"] == "as-saved"


def test_the_tables_hold_the_paired_test_of_the_per_image_scores(compared):
    lines = list(csv.DictReader((compared.out / "per-image.csv").read_text().splitlines()))
    first, last = ([float(line["ssim"]) for line in part] for part in (lines[:3], lines[9:]))
    assert (len(lines), lines[0]["image"]) == (12, "synthetic-006.png")
    gaps = [row["differences"] for row in compared.rows]
    assert gaps[3]["ssim"]["p"] == pytest.approx(stats.ttest_rel(last, first).pvalue, rel=0.01)
    assert [gap["p"] for gap in gaps[1].values()] == [1] * 6
    assert r"\_Sketches \$\textbackslash{}x1b & " in (compared.out / "table.tex").read_text()
    assert f"| Export | {compared.rows[0]['fid']:.1f} (" in (compared.out / "table.md").read_text()
    assert (compared.out / "figure.pdf").read_bytes().startswith(b"%PDF")
    width, height = Image.open(compared.out / "figure.png").size
    assert height / width == pytest.approx(3 / 6, rel=0.1)


def test_the_figure_stretches_no_face():
    face, wide = Image.new("RGB", (200, 250), "red"), Image.new("RGB", (200, 100), "blue")
    drawn = Image.open(io.BytesIO(draw_figure(["$a", "b"], [[face, wide]])["figure.png"]))
    for image in face, wide:
        rows, columns = np.nonzero((np.array(drawn)[..., :3] == image.getpixel((0, 0))).all(2))
        assert np.ptp(rows) / np.ptp(columns) == pytest.approx(image.height / image.width, rel=0.02)


def test_a_callers_precision_changes_no_score_or_translation(compared, exported, faces, tmp_path):
    with torch.autocast("cpu"), default_dtype(torch.bfloat16), lower_matmul_precision():
        api.load_export(exported).translate_files(faces / "test/sketches", tmp_path / "made")
        ranked = api.match(exported, faces / "test/sketches", faces / "test/photos").ranked
        (row,) = compare({"Export": exported}, faces, tmp_path / "out", size=32)["rows"]
    assert scores_of(row) == scores_of(compared.rows[0])
    assert ranked == api.match(exported, faces / "test/sketches", faces / "test/photos").ranked
    for path in compared.made.iterdir():
        assert (tmp_path / "made" / path.name).read_bytes() == path.read_bytes()


def test_compare_replaces_only_what_it_wrote_and_reads_real_images_once(
    compared, faces, cli, tmp_path, monkeypatch
):
    seen, features = [], Evaluator.features
    monkeypatch.setattr(Evaluator, "features", lambda *a: seen.append(len(a[1])) or features(*a))
    out = shutil.copytree(compared.out, tmp_path / "out")
    command = "compare", f"a={compared.made}", f"b={compared.made}", "--data", faces, "--to", out
    command += "--size", "32x40", "--faces", "synthetic-007"
    code, _, progress = cli(*command)
    assert (code, sum(seen), "Measured 3 of 3" in progress) == (0, 9, True)
    (out / "table.tex").write_text("my own edits")
    code, _, error = cli(*command)
    assert (code, "table.tex exists" in error, sum(seen)) == (2, True, 9)
    assert (out / "table.tex").read_text() == "my own edits"


def test_a_model_that_saw_the_test_people_is_refused_or_marked(exported, faces, cli, tmp_path):
    command = "compare", f"Ours={exported}", "--data", faces / "train", "--to", "out", "--size", 32
    code, _, error = cli(*command)
    assert (code, "--allow-seen" in error, (tmp_path / "out").exists()) == (2, True, False)
    assert cli(*command, "--allow-seen")[0] == 0
    assert "| Ours (saw test people) |" in (tmp_path / "out/table.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["made"], "no NAME=ENTRY"),
        (["a=made", "a=made"], "two entries are called a"),
        (["a=nowhere"], "there is no folder nowhere, and there is no study"),
        (["a=tiny#9"], "it has the trials 0 to 3 and baseline"),
        (["a=made"], "no image for 1 of the 3 test inputs (synthetic-007.png)"),
        (["a=tiny#baseline", "--faces", "nobody"], "no test images are called nobody"),
    ],
)
def test_compare_names_a_mistake(compared, finished, faces, cli, tmp_path, arguments, reason):
    (shutil.copytree(compared.made, tmp_path / "made") / "synthetic-007.png").unlink()
    where = "--data", faces, "--to", "out", "--storage", finished.storage
    code, _, error = cli("compare", *arguments, *where)
    assert (code, reason in error) == (2, True), error


def test_translate_replaces_only_its_own_files_and_checks_first(exported, own_faces, cli):
    photos = own_faces / "test/photos"
    (photos / "synthetic-006.png").unlink()
    before = {path: path.read_bytes() for path in photos.iterdir()}
    command = "translate", exported, own_faces / "test/sketches", "--to", photos
    code, _, error = cli(*command)
    assert (code, "--force" in error) == (2, True)
    assert {path: path.read_bytes() for path in photos.iterdir()} == before
    assert (cli(*command, "--force")[0], cli(*command)[0], len(list(photos.iterdir()))) == (0, 0, 3)


def test_scores_are_reused_until_the_weights_change(score, finished, tmp_path):
    first = score(0)
    assert (score(0), score.jobs) == (first, [])
    path = tmp_path / finished.study.weights_key(finished.study.trials[0])
    _, config = read_generators(path, torch.device("cpu"))
    path.write_bytes(encode_weights(config.generators(), config, 1))
    assert score(0)[0]["fid"] != first[0]["fid"]
    assert [with_real for *_, with_real in score.jobs] == [False]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(api.InputError, match="hpo repair tiny"):
        score(0)


@pytest.mark.parametrize("has_data", [True, False])
def test_a_study_without_file_sizes_finds_them_or_keeps_its_protocol(
    compared, score, finished, tmp_path, has_data
):
    path, best = tmp_path / "tiny" / files.TEST_IMAGES, finished.study.best.number
    test = dataclasses.replace(read_splits(path)["test"], sketch_sizes=[], photo_sizes=[])
    path.write_bytes(encode_splits(test=test))
    with claimed(open_root(tmp_path), "tiny") as study:
        study.ledger.note(f"test {best}", {"fid": 1.0})
        if not has_data:
            study.ledger.note("settings", study.ledger.notes["settings"] | {"data": "gone"})
    tested = score(best)[best]
    assert tested["protocol"] == ("as-saved" if has_data else "working-size")
    assert (tested["fid"] == pytest.approx(compared.rows[0]["fid"], rel=1e-4)) == has_data
