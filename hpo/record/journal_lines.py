"""The ledger's lines: Optuna's records, each with its number and a checksum that Optuna ignores."""

import json
import re
import zlib
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]

# Optuna's operations, as its journal numbers them.
CREATE_STUDY, STUDY_NOTE, CREATE_TRIAL, END_TRIAL, SCORE, TRIAL_NOTE = 0, 2, 4, 6, 7, 8

_SEALED = re.compile(rb'(\{.*,"line":(\d+)),"crc32":(\d+)\}', re.DOTALL)


@dataclass(frozen=True)
class Line:
    text: bytes
    record: Record | None
    """None where the line is unreadable or was changed."""
    number: int | None = None
    """As it was written. Format 1 has none."""


def sealed(record: Record, number: int) -> bytes:
    text = json.dumps(record | {"line": number}, separators=(",", ":")).encode()[:-1]
    return b'%s,"crc32":%d}\n' % (text, zlib.crc32(text))


def read_lines(content: bytes) -> list[Line]:
    return [_read(text) for text in content.split(b"\n")[:-1]]


def _read(text: bytes) -> Line:
    try:
        record = json.loads(text)
    except ValueError, RecursionError:
        return Line(text, None)
    if not isinstance(record, dict) or not {"op_code", "worker_id"} <= record.keys():
        return Line(text, None)
    if not {"line", "crc32"} & record.keys():
        return Line(text, record)
    seal = _SEALED.fullmatch(text.rstrip(b"\r"))
    if seal and zlib.crc32(seal[1]) == int(seal[3]):
        return Line(text, record, int(seal[2]))
    return Line(text, None)
