"""A cluster started by hand, whose nodes come and go as each test has it."""

import contextlib
import time
from unittest import mock

import pytest

from hpo.engine.placement import Placement
from hpo.engine.ray_engine import RayEngine
from hpo.engine.tune_adapter import run_tuner
from hpo.record.study import open_study
from hpo.settings.resources import Resources
from infra.deploy.cluster import connected, live_nodes
from infra.errors import InfraError
from infra.storage import open_storage
from tests.cluster.ray_cluster import CLIENT, Cluster
from tests.support import PATIENCE_SECONDS, REPOSITORY, hpo, recorded_epochs, study_file
from trainables.trainable import StudyTrainable


@pytest.fixture(scope="module")
def cluster():
    with Cluster(PYTHONPATH=str(REPOSITORY)) as cluster:
        cluster.start_head()
        yield cluster


@pytest.fixture
def add_node(cluster, attach):
    """Each test's nodes end with it, and Ray knows that before the next one starts."""
    attach(cluster)
    with contextlib.ExitStack() as nodes:
        yield lambda *size, **variables: nodes.enter_context(cluster.add_node(*size, **variables))
    with connected():
        cluster.head.until(lambda: len(live_nodes()) == 1)


def test_an_unusable_gpu_and_the_loss_of_all_nodes_stop_a_study_and_use_up_no_trial(
    cluster, add_node, faces, tmp_path
):
    def run(*changes):
        env = CLIENT | {"RAY_ADDRESS": cluster.address, "RAY_TMPDIR": str(cluster.folder)}
        env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        path = study_file(tmp_path, trials=1000)
        return hpo(tmp_path, "run", path, "--data", faces, *changes, env=env)

    node, storage = add_node(1, 1), tmp_path / "studies"
    last_line = run().finish(1).err.read_text().splitlines()[-1]
    assert last_line.startswith("error: PyTorch cannot use the GPU: ")
    assert [trial.finished for trial in open_study("tiny", storage).trials] == [False]

    with run("--set=resources={gpus: 0, wait_minutes: 0.05}") as resumed:
        resumed.until(lambda: recorded_epochs(storage))
        node.kill()
        resumed.finish(1)
    assert "Waiting for a node with 1 CPU and 0 GPU free; giving up in 0:00:03" in resumed.output
    assert "waited 0.05 minutes in vain" in resumed.output
    states = [trial.state for trial in open_study("tiny", storage).trials]
    assert "failed" not in states
    assert len(states) <= 3


def test_without_an_autoscaler_nothing_is_waited_for(add_node, tmp_path):
    root = open_storage(str(tmp_path))
    add_node(2)
    with RayEngine(Resources(wait_minutes=5), root) as engine:
        assert engine.place() == Placement(cpus=1, gpus=0)
        assert not engine.capacity.may_grow()
    with (
        RayEngine(Resources(gpus=1), root) as engine,
        pytest.raises(InfraError, match="nodes have at most 2 CPU and 0 GPU, and no autoscaler"),
    ):
        engine.place()


def test_a_node_that_joins_later_gets_no_trial_unless_it_sees_the_storage(add_node, bucket):
    root = open_storage(bucket)
    add_node(1, AWS_ENDPOINT_URL=None)  # It learns the address from the driver.
    with RayEngine(Resources(gpus=0), root) as engine:
        engine.place()
        add_node(1, AWS_ENDPOINT_URL=None, AWS_SECRET_ACCESS_KEY="another-secret-key")
        deadline = time.monotonic() + PATIENCE_SECONDS
        with pytest.raises(InfraError, match=r"the node \S+ cannot use the storage"):
            while time.monotonic() < deadline:
                assert engine.capacity.slots(wanted=2) == 1
                time.sleep(0.1)
    assert not root.sizes()


def test_a_kill_by_rays_memory_monitor_reaches_the_director_as_a_lack_of_memory(add_node):
    class Hungry(StudyTrainable):
        def setup(self, config):
            pass

        def step(self):
            time.sleep(PATIENCE_SECONDS)

        def cleanup(self):
            pass

    def next_trial():
        director.active.add(7)
        return mock.Mock(number=7)

    director = mock.MagicMock(active=set(), next_trial=next_trial)
    director.on_report.side_effect = director.on_failure.side_effect = InfraError("enough")

    def count_slots(*_):
        assert time.monotonic() < deadline
        return 1

    deadline = time.monotonic() + PATIENCE_SECONDS
    # Ray silently replaces a worker that is killed as it starts, so it gets time for that.
    add_node(1, RAY_memory_usage_threshold="0.001", RAY_memory_monitor_refresh_ms="8000")
    with connected(), pytest.raises(InfraError, match="enough"):
        run_tuner(director, lambda _: None, Hungry, Placement(1, 0), count_slots)
    director.on_failure.assert_not_called()
    number, setback = director.on_report.call_args.args
    assert (number, setback.kind) == (7, "out_of_memory")
