"""A Ray cluster of our own, and what a client needs to reach it."""

import contextlib
import os
import sys
import tempfile
import uuid
from pathlib import Path

import requests

from tests import servers
from tests.support import Process

TOKEN = uuid.uuid4().hex
SCRIPTS = Path(sys.executable).parent
CLIENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": TOKEN,
    "PATH": f"{SCRIPTS}:{os.environ['PATH']}",
}


@contextlib.contextmanager
def ray_cluster():
    """Its nodes have no hub, and their disks go with it."""
    with tempfile.TemporaryDirectory(
        prefix="r", dir="/tmp", ignore_cleanup_errors=True
    ) as folder:  # Socket paths must be short.
        # Without this file a head asks the cloud metadata addresses where it runs.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        env = CLIENT | {"HOME": folder, "HF_HOME": folder, "HF_HUB_OFFLINE": "1"}
        env |= {"RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/", "CUDA_VISIBLE_DEVICES": "90"}
        env |= {"RAY_health_check_period_ms": "1000"}
        port = servers.free_port()
        with Process(
            [
                sys.executable,
                Path(__file__).with_name("nodes.py"),
                folder,
                port,
            ],
            folder,
            env,
        ) as cluster:
            cluster.until(lambda: "ready" in cluster.out.read_text())
            cluster.url, cluster.folder = f"http://127.0.0.1:{port}", Path(folder)
            yield cluster


def jobs(cluster):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return sorted(
        requests.get(f"{cluster.url}/api/jobs/", headers=headers, timeout=60).json(),
        key=lambda job: job["start_time"],
    )
