from ray.core.generated.autoscaler_pb2 import ClusterConfig

from hpo.engine.placement import place
from hpo.record.study import open_root
from hpo.settings.resources import Resources
from hpo.settings.study_config import StudyConfig
from infra.deploy import cluster
from model.he_cyclegan.method import HECycleGAN


def test_gpus_that_an_autoscaler_may_add_count(monkeypatch):
    config = ClusterConfig()
    config.node_group_configs.add(resources={"CPU": 0}, max_count=1)
    config.node_group_configs.add(resources={"CPU": 8, "GPU": 1}, max_count=3)
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:9")
    monkeypatch.setattr(cluster.ray_state, "get_cluster_config", lambda: config)
    assert place(StudyConfig(resources=Resources(gpus=0.5)), HECycleGAN(), 100, 40).slots() == 6


def test_a_node_that_does_not_share_the_folder_says_so(tmp_path):
    assert "does not see" in cluster._probe(str(tmp_path), "marker", None)
    (tmp_path / "marker").touch()
    assert cluster._probe(str(tmp_path), "marker", None) is None


def test_a_jobs_studies_do_not_land_in_its_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert open_root("./studies").uri == str(tmp_path / "studies")
