import pytest
from ray._raylet import AuthenticationTokenLoader

from tests.cluster.ray_cluster import CLIENT


@pytest.fixture
def attach(monkeypatch):
    """Makes an engine in this process attach to the cluster."""

    def point_at(cluster):
        where = {"RAY_ADDRESS": cluster.address, "RAY_TMPDIR": str(cluster.folder)}
        for name, value in (CLIENT | where).items():
            monkeypatch.setenv(name, value)
        AuthenticationTokenLoader.instance().reset_cache()

    yield point_at
    AuthenticationTokenLoader.instance().reset_cache()
