"""The format of checkpoints, weights and prepared data: safetensors with a versioned header."""

import contextlib
import io
import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from model.errors import InputError

FORMAT_VERSION = 1


class DamagedFile(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {cause}")
        self.path, self.cause = path, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return DamagedFile, (self.path, str(self.cause))


def encode(kind: str, arrays: Mapping[str, np.ndarray], **header: Any) -> bytes:
    """Not `safetensors.numpy.save`, which holds the GIL throughout and so stalls training."""
    header = json.loads(json.dumps({"kind": kind, "format": FORMAT_VERSION, **header}))
    header["crc32"] = _checksum(arrays, header)
    index: dict[str, Any] = {"__metadata__": {"hpo": json.dumps(header)}}
    parts, end = [], 0
    # The widest elements first, which keeps every array aligned.
    for name, array in sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])):
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        offsets = [end, end := end + array.nbytes]
        index[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        parts.append(_bytes_of(array))
    text = json.dumps(index, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    start = len(text).to_bytes(8, "little") + text
    file = io.BytesIO(bytes(len(start) + end))
    with file.getbuffer() as buffer:
        np.concatenate([np.frombuffer(start, np.uint8), *parts], out=np.asarray(buffer))
    return file.getvalue()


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
        checksum = zlib.crc32(_bytes_of(array).data, checksum)
    return checksum


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
