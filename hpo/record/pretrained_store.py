"""Pretrained weights in a storage, where all its studies and their workers find them."""

import contextlib
import hashlib
import logging
import re
from pathlib import Path

import safetensors

from infra.errors import InfraError
from infra.storage import Storage, on_this_machine
from infra.storage.checksums import WrongChecksum, checked_copy, note_checksum, noted_checksum
from infra.storage.disk import sha256
from model import pretrained
from model.errors import InputError

logger = logging.getLogger(__name__)

WEIGHTS_FOLDER = "_weights"

_NAMED_BY_DIGEST = re.compile(rf".*/{WEIGHTS_FOLDER}/([0-9a-f]{{16}})")


def provide_weights(root: Storage, name: str) -> str:
    """Returns their key under the root, where all studies share them and no node needs the hub.

    A stored copy that is damaged is written again.
    """
    if not pretrained.is_downloadable(name):
        source = _users_file(name)
        key = f"{WEIGHTS_FOLDER}/{pretrained.digest(source)}"
        if not root.holds(key, source):
            root.write_file(key, source)
        note_checksum(root, key, sha256(source))
        return key
    key = _key(name)
    if _verified_copy(root, key) is None:
        content = pretrained.portable_weights(name, _best_source(root, name))
        if noted_checksum(root, key):
            logger.warning("%s/%s was damaged or missing, and is written again", root.uri, key)
        root.write(key, content)
        note_checksum(root, key, hashlib.sha256(content).hexdigest())
    return key


def local_weights(root: Storage, name: str) -> Path:
    """Without writing to storage."""
    if not pretrained.is_downloadable(name):
        return _users_file(name)
    return _verified_copy(root, _key(name)) or _best_source(root, name)


def _key(name: str) -> str:
    return f"{WEIGHTS_FOLDER}/{name.replace('/', '--')}"


def _verified_copy(root: Storage, key: str) -> Path | None:
    with contextlib.suppress(FileNotFoundError, WrongChecksum):
        return checked_copy(root, key) if noted_checksum(root, key) else None
    return None


def _best_source(root: Storage, name: str) -> Path:
    """The hub's file; without the hub, a stored copy that has no checksum to fail, if it opens."""
    key = _key(name)
    try:
        path = pretrained.weights_file(name)
        if not _opens(name, path):
            raise InputError(f"the download {path.resolve()} is damaged; delete it and run again")
        return path
    except InputError as error:
        if not root.exists(key):
            raise
        if not noted_checksum(root, key) and _opens(name, path := root.cached(key)):
            return path
        raise InfraError(f"{root.uri}/{key} is damaged and cannot be rebuilt: {error}") from None


def _opens(name: str, path: Path) -> bool:
    if name == pretrained.TENSORFLOW_INCEPTION:  # A pickle, which only torch could check.
        return path.stat().st_size > 0
    try:
        with safetensors.safe_open(path, "numpy"):
            return True
    except safetensors.SafetensorError:
        return False


def _users_file(name: str) -> Path:
    path = pretrained.weights_file(on_this_machine(name))
    uploaded = _NAMED_BY_DIGEST.fullmatch(name)
    if uploaded and pretrained.digest(path) != uploaded[1]:
        raise InfraError(f"{name} is damaged; `hpo submit` uploads it again from the original")
    return path
