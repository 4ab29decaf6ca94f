"""The product as a newcomer gets it: from a wheel, and by the README's own commands."""

import functools
import inspect
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

import hpo
from hpo.cli import build_parser
from hpo.record.study import open_study
from tests import servers
from tests.cluster.ray_cluster import CLIENT, PRETEND_GPUS, Cluster
from tests.support import REPOSITORY, Process
from trainables import PACKAGES

SMALL = "trials=2 epochs=1 model.image_size=32 model.width=4 tracking.log_model=false"
SHORTER = {
    "run": [f"--set={change}" for change in SMALL.split()],
    "submit": [f"--set={change}" for change in SMALL.split()],
    "confirm": ["--seeds=2", "--finalists=1"],
}


def words_of(line):
    """As a shell has them, which starts a comment only at the start of a word."""
    return shlex.split(line.partition(" #")[0])


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def installed(wheel, tmp_path):
    """A new environment with the wheel. It borrows the dependencies, and not the checkout."""
    venv.create(home := tmp_path / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install"]
    subprocess.run([*pip, "--no-deps", "--no-index", wheel], check=True, capture_output=True)
    (site,) = home.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin/hpo"


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == {
        path.relative_to(REPOSITORY).as_posix()
        for package in PACKAGES
        for path in (REPOSITORY / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_readme_works_from_the_wheel_beside_a_stray_model(installed, faces, bucket, tmp_path):
    """Word for word, but for shorter trainings and our own servers."""
    (home := tmp_path / "home").mkdir()
    (home / "model.py").write_text("raise SystemExit('the stray file was imported')")
    shutil.copytree(faces, home / "faces")
    shutil.copytree(faces / "test/sketches", home / "new-sketches")
    readme = (REPOSITORY / "README.md").read_text().replace("s3://my-bucket", bucket)
    for line in re.findall(r"^(?:hpo|python start\.py) (?!test)(.+)$", readme, re.MULTILINE):
        verb, *arguments = words_of(line)
        command = [installed, verb, *arguments, *SHORTER.get(verb, [])]
        if verb == "ui":
            port = servers.free_port()
            with Process([*command, "--port", port], home, {"PYTHONPATH": None}) as ui:
                ui.until(functools.partial(servers.answers, f"http://127.0.0.1:{port}/health"))
                ui.popen.send_signal(signal.SIGTERM)
                ui.finish()
        elif verb == "submit":
            with Cluster(PYTHONPATH=PRETEND_GPUS) as cluster:
                cluster.start_head(job_server=True)
                cluster.add_node(cpus=2, gpus=1)
                command[command.index("http://head:8265")] = cluster.url
                Process(command, home, CLIENT | {"PYTHONPATH": None}).finish()
        else:
            Process(command, home, {"PYTHONPATH": None}).finish()
    assert open_study("demo", home / "studies").origin["data"]["synthetic"]
    assert open_study("quick", home / "studies").verdict
    assert open_study("paper", f"{bucket}/studies").best
    assert "| Baseline |" in (home / "comparison/table.md").read_text()
    assert len(list((home / "translated").glob("*.png"))) == 3


def test_the_commands_in_the_docs_parse():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    text = "\n".join(page.read_text() for page in pages).replace("\\\n", "")
    commands = re.findall(
        r"^(?:hpo|python start\.py|ray job .* -m hpo) (?!test|->)([^\[\n]+)$", text, re.MULTILINE
    )
    assert len(commands) >= 8
    for command in commands:
        build_parser().parse_args(words_of(command))


def test_the_links_in_the_docs_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in *REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").glob("*.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


@pytest.mark.parametrize("name", [name for name in hpo.__all__ if not name.endswith("Error")])
def test_help_and_editors_can_read_the_signatures_of_the_api(name):
    """They evaluate annotations, some of whose names are imported only for type checkers."""
    assert inspect.signature(getattr(hpo, name)).parameters
