"""The format of checkpoints, weights and prepared data: safetensors with a versioned header."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from model.errors import InputError

FORMAT_VERSION = 1


def encode(kind: str, arrays: Mapping[str, np.ndarray], **header: Any) -> bytes:
    metadata = {"hpo": json.dumps({"kind": kind, "format": FORMAT_VERSION, **header})}
    # safetensors writes the buffer as it lies, whatever its strides.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata)


def read(kind: str, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with _opened(kind, path) as (file, header):
        return {name: file.get_tensor(name) for name in file.offset_keys()}, header


def read_header(kind: str, path: Path) -> dict[str, Any]:
    with _opened(kind, path) as (_, header):
        return header


@contextlib.contextmanager
def _opened(kind: str, path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("hpo", "{}"))
            if header.get("kind") != kind:
                raise InputError(f"{path} holds no {kind} of this program")
            check_format(header["format"], FORMAT_VERSION, str(path))
            yield file, header
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def check_format(found: int, known: int, where: str) -> None:
    if found > known:
        raise InputError(
            f"{where} has format {found}, and this release reads up to {known}; upgrade"
        )
