"""What runs on a worker: fetch data, train an epoch, score, checkpoint.

Importing this package also ties the project's other top-level names to its own folder. Python and
Ray put the working directory first on the path, where a user's `model.py` would shadow ours, and
both the driver and the workers come through here first.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

PACKAGES = ("hpo", "infra", "model", "search_spaces", "trainables")
ROOT = Path(__file__).resolve().parent.parent


class _OwnPackagesFirst:
    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(ROOT)]) if name in PACKAGES else None


for _name in PACKAGES:
    _file = getattr(sys.modules.get(_name), "__file__", None)
    if _file and Path(_file).resolve().parent != ROOT / _name:
        raise ImportError(
            f"{_file} is already imported as '{_name}', a name that hpo needs; rename it"
        )
sys.meta_path.insert(0, _OwnPackagesFirst)
