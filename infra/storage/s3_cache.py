"""This machine's copies of S3 objects, each checked against a note of what was fetched."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import filelock

from infra.errors import InfraError
from infra.storage.disk import cache_folder, remove_folder, sha256, write_chunks, writing
from infra.storage.s3_objects import S3Objects, in_parallel


def copy_of_object(objects: S3Objects, key: str, again: bool) -> Path:
    parent, _, name = f"{objects.uri}/{key}".rpartition("/")
    versions = {name: objects.head(key)["ETag"]}
    folder = _place(f"{parent}/{name}") / "object"
    _synchronise(S3Objects(parent, objects.patience_seconds), versions, folder, again)
    return folder / name


def copy_of_tree(objects: S3Objects, versions: Mapping[str, str]) -> Path:
    """Changed data gets a new folder, since a study may still be reading the old one."""
    folder = _place(objects.uri) / f"tree-{_digest(ascii(sorted(versions.items())))}"
    _synchronise(objects, versions, folder, again=False)
    return folder


def forget(objects: S3Objects) -> None:
    remove_folder(_place(objects.uri))


def _synchronise(
    objects: S3Objects, versions: Mapping[str, str], folder: Path, again: bool
) -> None:
    for key in versions:
        if key.startswith("/") or ".." in key.split("/"):
            raise InfraError(f"the key {objects.uri}/{key} cannot be a file's name")
    notes_file = folder.with_suffix(".json")

    def fetch(key: str) -> None:
        path = folder / key
        if not (path.is_file() and notes.get(key) == [versions[key], sha256(path)]):
            objects.download(key, path)
            notes[key] = [versions[key], sha256(path)]

    with contextlib.ExitStack() as held:
        with writing(folder):
            held.enter_context(filelock.FileLock(folder.with_suffix(".lock")))
            for stray in set(folder.rglob("*")) - {folder / key for key in versions}:
                if not stray.is_dir():
                    stray.unlink()
        before = {} if again else _read_notes(notes_file)
        notes = dict(before)
        try:
            in_parallel(fetch, versions)
        finally:
            if notes != before:
                write_chunks(notes_file, [json.dumps(notes).encode()])


def _read_notes(path: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError, TypeError, ValueError:
        return {}


def _place(uri: str) -> Path:
    """Nested as the keys are, so that all below one place can be forgotten."""
    return cache_folder().joinpath("s3", *map(_digest, uri.removeprefix("s3://").split("/")))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
