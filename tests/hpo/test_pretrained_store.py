"""Weights in a storage are rebuilt when damaged, and never pass for other weights."""

import numpy as np
import pytest
import safetensors.numpy

from hpo.record.pretrained_store import local_weights, provide_weights
from infra.errors import InfraError, StorageUnavailable
from infra.storage import open_storage
from infra.storage.checksums import SUFFIX, checked_copy
from model import pretrained
from model.errors import InputError

NAME = "timm/small"
WEIGHTS = safetensors.numpy.save({"weight": np.arange(8.0)})
DAMAGED = {"empty": b"", "cut": WEIGHTS[:-8], "altered": WEIGHTS[:-1] + b"?"}


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    local = request.param == "local"
    return open_storage(str(tmp_path / "studies") if local else request.getfixturevalue("bucket"))


@pytest.fixture
def download(tmp_path, monkeypatch):
    """The hub is out of reach once this file is removed."""
    path = tmp_path / "model.safetensors"
    path.write_bytes(WEIGHTS)
    monkeypatch.setattr(pretrained, "_from_hub", lambda name: path.resolve(strict=True))
    return path


@pytest.mark.parametrize("damage", DAMAGED)
@pytest.mark.parametrize("kind", ["hub", "hub, stored without a checksum", "file"])
def test_a_damaged_copy_is_rebuilt(root, download, damage, kind):
    name = str(download) if kind == "file" else NAME
    key = provide_weights(root, name)
    root.write(key, DAMAGED[damage])
    if "without" in kind:
        root.delete([key + SUFFIX])
    else:
        with pytest.raises(StorageUnavailable, match="is damaged"):  # As a worker would find it.
            checked_copy(root, key)
    assert local_weights(root, name).read_bytes() == WEIGHTS
    assert root.read(provide_weights(root, name)) == WEIGHTS


def test_without_the_hub_a_whole_copy_serves_and_a_damaged_one_is_named(root, download):
    key = provide_weights(root, NAME)
    download.unlink()
    root.delete([key + SUFFIX])
    assert root.read(provide_weights(root, NAME)) == WEIGHTS
    root.write(key, DAMAGED["altered"])
    with pytest.raises(InfraError, match=f"{key} is damaged .* connect to the internet"):
        local_weights(root, NAME)


def test_a_damaged_upload_or_download_is_named(root, download):
    key = provide_weights(root, str(download))
    root.write(key, DAMAGED["altered"])
    with pytest.raises(InfraError, match=f"{key} is damaged; `hpo submit`"):
        local_weights(root, f"{root.uri}/{key}")
    download.write_bytes(DAMAGED["cut"])
    with pytest.raises(InputError, match=f"{download} is damaged"):
        provide_weights(root, NAME)


def test_weights_download_under_the_timeout_of_years_that_mirrors_ask_for(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert pretrained.weights_file(pretrained.RESNET18).is_relative_to(tmp_path)
