"""The deploy files, started as far as that goes without containers."""

import contextlib
import importlib.metadata
import os
import re
import shlex
import tomllib
import urllib.parse
import uuid

import pytest
import requests
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler._private.util import fillout_defaults, validate_config

from hpo.cli import build_parser
from infra.storage import open_storage
from tests import servers
from tests.infra import deploy_files
from tests.infra.deploy_files import DEPLOY, DOCKERFILE, IMAGE_VARIABLES, load
from tests.support import REPOSITORY


def test_every_image_tag_is_the_packages_version():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    files = [DEPLOY / name for name in ("Dockerfile", "ray-aws.yaml", "rayjob.yaml")]
    for file in *files, REPOSITORY / "docs/deploy.md":
        assert set(re.findall(r"hecyclegan-hpo:([\w.]+)", file.read_text())) == {version}, file


def test_the_image_gives_ray_up_its_users_home_and_the_gpus():
    (user,) = re.findall("(?m)^USER (.*)", DOCKERFILE)
    assert IMAGE_VARIABLES["HOME"] == f"/home/{user}"
    assert f"-o {user} -g {user} /home/{user}/.ray" in DOCKERFILE
    assert IMAGE_VARIABLES["NVIDIA_VISIBLE_DEVICES"] == "all"


def test_the_aws_file_fits_rays_schema_and_leaves_it_no_image_or_role_to_choose():
    config = load("ray-aws.yaml")
    validate_config(fillout_defaults(config))
    for node_type in config["available_node_types"].values():
        assert node_type["node_config"].keys() >= {"ImageId", "IamInstanceProfile"}


def test_the_ray_job_runs_a_real_command_on_a_cluster_that_rays_autoscaler_can_read():
    spec = load("rayjob.yaml")["spec"]
    options = build_parser().parse_args(shlex.split(spec["entrypoint"])[3:])
    assert options.storage.startswith("s3://")
    assert spec["rayClusterSpec"]["rayVersion"] == importlib.metadata.version("ray")
    resource = {"metadata": {"name": "a", "namespace": "b"}, "spec": spec["rayClusterSpec"]}
    workers = _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"]["gpu"]
    assert (workers["min_workers"], workers["resources"]["GPU"]) == (0, 1)


@pytest.mark.parametrize(
    ("nodes", "cpus"), [(deploy_files.aws_nodes, 4), (deploy_files.kuberay_nodes, 3)]
)
def test_a_head_and_a_worker_start_and_run_a_job_only_for_the_token(nodes, cpus):
    token, port, job_port = uuid.uuid4().hex, servers.free_port(), servers.free_port()
    url = f"http://127.0.0.1:{job_port}/api"
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(deploy_files.home())
        client = stack.enter_context(requests.Session())
        client.headers["Authorization"] = f"Bearer {token}"
        head = {"port": port, "dashboard_port": job_port, "dashboard_host": "127.0.0.1"}
        for (options, variables), addresses in zip(
            nodes(token, folder), (head, {"address": f"127.0.0.1:{port}"}), strict=True
        ):
            node = deploy_files.ray_start(options, folder, variables, **addresses)
            stack.enter_context(node).until(lambda: "runtime started" in node.output)  # noqa: B023

        listed = client.get(f"{url}/v0/nodes", timeout=60).json()["data"]["result"]["result"]
        offered = {
            n["is_head_node"]: [n["resources_total"].get(kind, 0) for kind in ("CPU", "GPU")]
            for n in listed
        }
        assert offered == {True: [0, 0], False: [cpus, 1]}

        job = {"entrypoint": "python -m hpo --help", "submission_id": "job"}
        assert requests.post(f"{url}/jobs/", json=job, timeout=60).status_code == 401
        client.post(f"{url}/jobs/", json=job, timeout=120).raise_for_status()
        node.until(lambda: client.get(f"{url}/jobs/job", timeout=60).json()["end_time"])
        ended = client.get(f"{url}/jobs/job", timeout=60).json()
        assert ended["status"] == "SUCCEEDED", ended["message"]


def test_composes_mlflow_answers_to_each_name_in_the_files_and_stores_on_s3(tmp_path, monkeypatch):
    if not servers.program("minio"):
        pytest.skip("needs MinIO")
    s3_port, port = servers.free_port(), servers.free_port()
    s3, url = f"127.0.0.1:{s3_port}", f"http://127.0.0.1:{port}"
    moved = {f"${{{name}:?}}": os.environ[name] for name in os.environ if name.startswith("AWS_")}
    moved |= dict.fromkeys(["0.0.0.0:9000", "127.0.0.1:9000", "s3:9000"], s3)
    moved |= {"/data": str(tmp_path / "s3"), "${POSTGRES_PASSWORD:?}": "unused"}
    moved |= {"--host=0.0.0.0": "--host=127.0.0.1", "--port=5000": f"--port={port}"}
    moved["--workers=2"] = "--workers=1"
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(servers.database(tmp_path))
        moved["postgresql+psycopg2://mlflow@postgres/mlflow"] = database

        def start(name, command=None):
            return stack.enter_context(deploy_files.compose_service(name, tmp_path, moved, command))

        start("s3").until(lambda: servers.answers(f"http://{s3}/minio/health/cluster"))
        start("s3", load("compose.yaml")["services"]["s3"]["healthcheck"]["test"][1:]).finish()
        start("bucket").finish()
        start("mlflow").until(lambda: servers.answers(f"{url}/health"))

        def upload(host):
            artifact = f"{url}/api/2.0/mlflow-artifacts/artifacts/a"
            return requests.put(artifact, b"1", headers={"Host": host}, timeout=60).status_code

        _, head_variables = next(deploy_files.kuberay_nodes("", tmp_path))
        in_kubernetes = urllib.parse.urlsplit(head_variables["MLFLOW_TRACKING_URI"]).netloc
        hosts = "127.0.0.1:5000", "mlflow:5000", in_kubernetes, "elsewhere:5000"
        assert [upload(host) for host in hosts] == [200, 200, 200, 403]
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{s3}")
        assert open_storage("s3://hpo/mlflow").read("a") == b"1"
