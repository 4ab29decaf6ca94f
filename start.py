"""Sets the project up in .venv, the first time, and runs a command in it.

python start.py run quick --data demo    any `hpo` command
python start.py test [PYTEST OPTIONS]    the tests
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / "bin" / "python"


def install(extras: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed{extras}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}, which takes some minutes once", file=sys.stderr)
    if not (ENVIRONMENT / "bin" / "pip").exists():
        venv.create(ENVIRONMENT, symlinks=True, with_pip=True)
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
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):  # This file runs before pip can check that.
        sys.exit("error: this project needs Python 3.11 to 3.14; Ray is built for no later one")
    is_test = arguments[:1] == ["test"]
    install("[dev]" if is_test else "")
    if is_test:
        os.chdir(ROOT)
    command = ["pytest", *arguments[1:]] if is_test else ["hpo", *arguments]
    os.execv(PYTHON, [str(PYTHON), "-m", *command])


if __name__ == "__main__":
    main(sys.argv[1:])
