import sys
from pathlib import Path

# `python -m` puts the working directory on the path, where a stray file could shadow any import.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd().resolve()]

from hpo.cli import main  # noqa: E402

main()
