"""The product as a newcomer gets it: from a wheel, and by the README's own commands."""

import re
import shlex
import subprocess
import sys
import zipfile

from hpo.cli import build_parser
from tests.support import REPOSITORY, Process


def test_the_wheel_holds_every_file_and_runs_beside_a_stray_model(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = archive.namelist()
    assert {
        "search_spaces/presets/quick.yaml",
        "search_spaces/default.yaml",
        "hpo/results/templates/report.html",
    } <= set(names)
    assert not [name for name in names if name.startswith(("tests", "benchmarks"))]
    (tmp_path / "model.py").write_text("raise SystemExit('the stray file was imported')")
    script = "import hpo.cli, model; hpo.cli.execute(['data', 'demo']); print(model.__file__)"
    run = Process(
        [sys.executable, "-c", script], tmp_path, {"PYTHONPATH": str(tmp_path / "site")}
    ).finish()
    assert "synthetic" in run.output
    assert str(tmp_path / "site/model") in run.output


def test_the_commands_in_the_docs_parse():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    text = "\n".join(page.read_text() for page in pages).replace("\\\n", "")
    commands = re.findall(
        r"^(?:hpo|python start\.py|ray job .* -m hpo) (?!test|->)([^\[\n]+)$", text, re.MULTILINE
    )
    assert len(commands) >= 8
    for command in commands:
        build_parser().parse_args(shlex.split(command, comments=True))
