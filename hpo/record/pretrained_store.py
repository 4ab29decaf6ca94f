"""Pretrained weights in a storage, where all its studies and their workers find them."""

from pathlib import Path

from infra.storage import Storage, on_this_machine
from model import pretrained

WEIGHTS_FOLDER = "_weights"


def provide_weights(root: Storage, name: str) -> str:
    """Returns their key under the root, where all studies share them and no node needs the hub."""
    if pretrained.is_downloadable(name):
        key = f"{WEIGHTS_FOLDER}/{name.replace('/', '--')}"
    else:
        key = f"{WEIGHTS_FOLDER}/{pretrained.digest(local_weights(root, name))}"
    if not root.exists(key):
        root.write(
            key, pretrained.portable_weights(name, pretrained.weights_file(on_this_machine(name)))
        )
    return key


def local_weights(root: Storage, name: str) -> Path:
    """Without writing to storage."""
    key = f"{WEIGHTS_FOLDER}/{name.replace('/', '--')}"
    if pretrained.is_downloadable(name) and root.exists(key):
        return root.cached(key)
    return pretrained.weights_file(on_this_machine(name))
