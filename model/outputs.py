"""Tells the files that a command wrote from a user's own, which it must not replace."""

from pathlib import Path

from model.errors import InputError

SEARCHED_BYTES = 1024


def signature_of(command: str) -> str:
    """For a file's comment or metadata, near its start."""
    return f"Written by hpo {command}"


def check_replaceable(path: Path, signature: str, force: bool) -> None:
    if force or not path.exists():
        return
    with path.open("rb") as file:
        start = file.read(SEARCHED_BYTES)
    if start and signature.encode() not in start:
        raise InputError(
            f"{path} exists, and this command did not write it; give another path, or --force"
        )
