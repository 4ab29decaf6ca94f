import pytest

from hpo.engine.placement import Placement
from hpo.record.study import open_root
from infra.deploy.cluster import Node, connected
from infra.deploy.storage_check import problem_with
from infra.errors import InfraError
from tests.servers import free_port


@pytest.mark.parametrize(
    ("node", "cpus", "gpus", "slots"),
    [
        ({"CPU": 8, "GPU": 2}, 1, 1, 2),
        ({"CPU": 8, "GPU": 2}, 1, 0.4, 4),
        ({"CPU": 8, "GPU": 2}, 3, 0.25, 2),
        ({"CPU": 8}, 1, 1, 0),
        ({"CPU": 16, "memory": 4 * 2**30}, 1, 0, 3),
    ],
)
def test_cores_cards_and_memory_each_limit_a_nodes_trials(node, cpus, gpus, slots):
    assert Placement(cpus, gpus).slots_on(Node("id", "host", node)) == slots


def test_a_node_that_does_not_share_the_folder_says_so(tmp_path):
    assert "does not see" in problem_with(str(tmp_path), "marker", None)
    (tmp_path / "marker").touch()
    assert problem_with(str(tmp_path), "marker", None) is None


def test_a_jobs_studies_do_not_land_in_its_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert open_root("./studies").uri == str(tmp_path / "studies")


def test_a_wrong_address_is_refused_at_once(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{free_port()}")
    with pytest.raises(InfraError, match="cannot reach Ray at RAY_ADDRESS"), connected():
        pass
