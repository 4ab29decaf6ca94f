"""Sets the project up in .venv, the first time, and runs a command in it.

python start.py run quick --data demo    any `hpo` command
python start.py test [PYTEST OPTIONS]    the tests
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON_NAME = f"python{(ROOT / '.python-version').read_text().strip()}"
PYTHON = ENVIRONMENT / "bin" / PYTHON_NAME


def create_environment() -> None:
    """With the project's Python, whichever runs this file. It replaces one of another Python."""
    python = shutil.which(PYTHON_NAME)
    if not python:
        sys.exit(f"error: install {PYTHON_NAME}, the latest Python that Ray is built for")
    if subprocess.run([python, "-m", "venv", "--clear", ENVIRONMENT], cwd=ROOT).returncode:
        sys.exit(f"error: {python} could not create {ENVIRONMENT}; its reason is above")


def install(extras: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed{extras}"
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}, which takes some minutes once", file=sys.stderr)
    if not (PYTHON.exists() and PYTHON.with_name("pip").exists()):
        create_environment()
    pip = [
        str(PYTHON),
        "-m",
        "pip",
        "install",
        "--quiet",
        "-c",
        "constraints.txt",
        "-e",
        f".{extras}",
    ]
    if subprocess.run(pip, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit("error: the installation failed; pip's reason is above")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> None:
    is_test = arguments[:1] == ["test"]
    install("[dev]" if is_test else "")
    if is_test:
        os.chdir(ROOT)
    command = ["pytest", *arguments[1:]] if is_test else ["hpo", *arguments]
    os.execv(PYTHON, [str(PYTHON), "-m", *command])


if __name__ == "__main__":
    main(sys.argv[1:])
