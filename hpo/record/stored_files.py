"""Checks the tensor files that a study has stored."""

from hpo.record.damage import damaged_study
from hpo.record.study import Study
from infra.storage import Storage
from model import tensor_file


def is_intact(storage: Storage, key: str, kind: str) -> bool:
    """Reads the whole file."""
    try:
        with storage.borrowed(key) as path:
            return tensor_file.is_intact(kind, path)
    except FileNotFoundError:
        return False


def check_winner(study: Study) -> None:
    """Raises DamagedStudy if the best trial's weights are missing or damaged."""
    key = study.weights_key(study.best) if study.best else None
    if key and not is_intact(study.root, key, "weights"):
        problem = f"{study.root.uri}/{key}, the weights of the best trial, is missing or damaged"
        raise damaged_study(study.root.uri, study.name, problem)
