"""Results go to standard output or a file, and progress to standard error."""

import json
import logging
from pathlib import Path
from typing import Any

from model.outputs import check_replaceable
from model.text import printable

logger = logging.getLogger(__name__)


def write_file(path: Path, content: bytes, signature: str, force: bool) -> None:
    """`signature` is text near the start of every file of this kind that the command writes."""
    from infra.storage.local import write_atomically

    check_replaceable(path.expanduser(), signature, force)
    write_atomically(path.expanduser(), content)
    logger.info("Wrote %s", path)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_fields(fields: dict[str, Any]) -> None:
    names = list(map(printable, fields))
    width = max(map(len, names)) + 2
    for name, value in zip(names, fields.values(), strict=True):
        print(f"{name:{width}}{printable(str(value))}")
