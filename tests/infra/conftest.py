import pytest

from infra.storage import open_storage, s3_lease
from tests.servers import Relay


@pytest.fixture(params=["local", "s3"])
def storage(request, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_lease, "BEAT_SECONDS", 0.1)
    root = str(tmp_path) if request.param == "local" else request.getfixturevalue("bucket")
    return open_storage(root).child("my study é")


@pytest.fixture
def relay(bucket, s3_server, monkeypatch):
    with Relay(s3_server) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield relay
