import contextlib
import ipaddress
import types

import psutil
import pytest

from hpo.record.study import open_study
from tests.support import hpo, study_file


@pytest.fixture(scope="session")
def finished(tmp_path_factory, faces):
    """One unbroken study with one worker, run beside files that must not shadow ours."""
    folder = tmp_path_factory.mktemp("my studies é")
    for stray in "model.py", "infra.py", "search_spaces.py":
        (folder / stray).write_text("raise SystemExit('the stray file was imported')")
    path = study_file(folder, data=str(faces), resources={"parallel": 1}, tracking={})
    addresses = set()
    with hpo(folder, "run", path) as run:

        def has_ended():
            for process in run.family():
                with contextlib.suppress(psutil.Error):
                    ends = [
                        end for c in process.net_connections() for end in (c.laddr, c.raddr) if end
                    ]
                    addresses.update(
                        ipaddress.ip_address(end.ip.removeprefix("::ffff:")) for end in ends
                    )
            with contextlib.suppress(Exception):
                run.popen.wait(0.5)
            return run.popen.poll() is not None

        run.until(has_ended, 600)
        run.finish()
    storage = folder / "studies"
    return types.SimpleNamespace(
        folder=folder,
        file=path,
        storage=storage,
        output=run.output,
        addresses=addresses,
        study=open_study("tiny", storage),
    )


@pytest.fixture(scope="session")
def exported(finished, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "winner"
    hpo(finished.folder, "export", "tiny", "--to", folder).finish()
    return folder


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """The command in this process. Returns its exit status, standard output and standard error."""
    from hpo.cli import execute

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (execute([str(a) for a in arguments]), *capsys.readouterr())
