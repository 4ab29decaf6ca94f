import logging
import os
import shutil
from pathlib import Path

import hypothesis
import pytest

# Before anything imports Ray, MLflow or boto3: the tests talk to their own servers only.
for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_", "RAY_"))]:
    del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "test-access-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret-key",
    "OMP_NUM_THREADS": "1",
}

from infra.environment import configure_libraries  # noqa: E402
from model import pretrained  # noqa: E402
from model.data.demo import write_demo  # noqa: E402
from tests import servers, support  # noqa: E402
from trainables import PACKAGES  # noqa: E402

configure_libraries()
hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=25, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Only pretrained weights are shared with the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def untouched_loggers():
    """The command line takes over the packages' loggers, which would reach into later tests."""
    yield
    for logger in map(logging.getLogger, PACKAGES):
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    write_demo(folder, train=6, test=3)
    return folder


@pytest.fixture
def own_faces(faces, tmp_path):
    return Path(shutil.copytree(faces, tmp_path / "faces"))


@pytest.fixture(scope="session")
def cuhk():
    folder = support.REPOSITORY.parent / "shared" / "data" / "cuhk-student"
    if not folder.is_dir():
        pytest.skip("needs the CUHK student set in ../shared/data/cuhk-student")
    return folder


@pytest.fixture(scope="session")
def inception_weights():
    return pretrained.weights_file(pretrained.INCEPTION)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.s3(tmp_path_factory.mktemp("s3")) as url:
        yield url


@pytest.fixture
def bucket(s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    return servers.new_bucket()
