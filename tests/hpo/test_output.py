import os
import subprocess
import sys

from tests.support import REPOSITORY, hpo


def test_a_name_that_is_no_utf_8_is_shown_escaped(own_faces, tmp_path):
    sketches = own_faces / "test/sketches"
    (sketches / "synthetic-006.png").rename(sketches / os.fsdecode(b"caf\xe9.png"))
    run = hpo(tmp_path, "data", own_faces, env={"PYTHONIOENCODING": "utf-8"}).finish()
    assert r"without a partner: caf\udce9.png" in run.output


def test_a_reader_that_leaves_early_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "hpo", "schema"]
    run = subprocess.run(command, cwd=REPOSITORY, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")
