"""Gets a user's own method, which no node has installed, to where it runs."""

import shutil
from pathlib import Path

from ray import cloudpickle

from model.method_import import user_modules


def ship_user_methods() -> None:
    """From now on their code travels inside each configuration that Ray sends to a worker."""
    for module in user_modules():
        cloudpickle.register_pickle_by_value(module)


def copy_user_methods(folder: Path) -> None:
    """Into a job's folder, from which its driver imports them as this process did."""
    for module in user_modules():
        source, place = Path(str(module.__file__)), folder.joinpath(*module.__name__.split("."))
        target = place / source.name if hasattr(module, "__path__") else place.with_suffix(".py")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
