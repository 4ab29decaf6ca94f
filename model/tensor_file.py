"""The format of checkpoints, weights and prepared data: safetensors with a versioned header."""

import contextlib
import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from model.errors import InputError

FORMAT_VERSION = 1


class DamagedFile(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {cause}")
        self.path, self.cause = path, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return DamagedFile, (self.path, str(self.cause))


def encode(kind: str, arrays: Mapping[str, np.ndarray], **header: Any) -> bytes:
    # safetensors writes the buffer as it lies, whatever its strides.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.loads(json.dumps({"kind": kind, "format": FORMAT_VERSION, **header}))
    header["crc32"] = _checksum(contiguous, header)
    return safetensors.numpy.save(contiguous, {"hpo": json.dumps(header)})


def read(kind: str, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with _opened(kind, path) as (file, header):
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    expected = header.pop("crc32", None)  # Files of 0.2.0 have none.
    if expected is not None and expected != _checksum(arrays, header):
        raise DamagedFile(path, "its content does not match its checksum")
    return arrays, header


def read_header(kind: str, path: Path) -> dict[str, Any]:
    with _opened(kind, path) as (_, header):
        return header


def is_intact(kind: str, path: Path) -> bool:
    try:
        read(kind, path)
    except InputError:
        return False
    return True


def check_format(found: int, known: int, where: str) -> None:
    if found > known:
        raise InputError(
            f"{where} has format {found}, and this release reads up to {known}; upgrade"
        )


@contextlib.contextmanager
def _opened(kind: str, path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("hpo", "{}"))
            if header.get("kind") != kind:
                raise InputError(f"{path} holds no {kind} of this program")
            check_format(header["format"], FORMAT_VERSION, str(path))
            yield file, header
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise DamagedFile(path, error) from error


def _checksum(arrays: Mapping[str, np.ndarray], header: dict[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
