"""Hyperparameter studies for HE-CycleGAN. `docs/python.md` shows this API in use."""

from typing import TYPE_CHECKING, Any

import trainables  # noqa: F401  First, because it keeps a stray model.py from shadowing ours.

# isort: split
from infra.errors import InfraError
from model.errors import InputError

if TYPE_CHECKING:
    from hpo.api import (
        HECycleGAN,
        Method,
        Pix2Pix,
        Study,
        compare,
        confirm,
        export,
        load_export,
        match,
        open_study,
        run,
        trainable,
    )

__all__ = [
    "HECycleGAN",
    "InfraError",
    "InputError",
    "Method",
    "Pix2Pix",
    "Study",
    "compare",
    "confirm",
    "export",
    "load_export",
    "match",
    "open_study",
    "run",
    "trainable",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, which keeps `hpo --help` quick."""
    if name not in __all__:
        raise AttributeError(name)
    import hpo.api

    return getattr(hpo.api, name)
