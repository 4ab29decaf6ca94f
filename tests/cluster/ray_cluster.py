"""Ray clusters of our own on loopback, with token authentication and GPUs that exist in name."""

import contextlib
import os
import random
import socket
import sys
import tempfile
import uuid
from pathlib import Path

import psutil
import requests
import yaml

from tests.support import Process

TOKEN = uuid.uuid4().hex
SCRIPTS = Path(sys.executable).parent
CLIENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": TOKEN,
    "PATH": f"{SCRIPTS}:{os.environ['PATH']}",
}
PRETEND_GPUS = str(Path(__file__).with_name("pretend_gpus"))
STORE_BYTES = 80 * 2**20
FAKE_PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider"
FAKE_HEAD = "f" * 51 + "00000"


class Cluster(contextlib.ExitStack):
    """Its nodes have no hub, and their disks go with it."""

    def __init__(self, **variables):
        super().__init__()
        scratch = tempfile.TemporaryDirectory(prefix="r", dir="/tmp", ignore_cleanup_errors=True)
        self.folder = Path(self.enter_context(scratch))  # Socket paths must be short.
        # Without this file a head asks the cloud metadata addresses where it runs.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.port, self.job_port = quiet_port(), quiet_port()
        self.address, self.url = f"127.0.0.1:{self.port}", f"http://127.0.0.1:{self.job_port}"
        places = "HOME", "HF_HOME", "XDG_CACHE_HOME", "RAY_TMPDIR"
        self.variables = CLIENT | dict.fromkeys(places, str(self.folder))
        self.variables |= {
            "HF_HUB_OFFLINE": "1",
            "CUDA_VISIBLE_DEVICES": "90",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_health_check_period_ms": "1000",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "AUTOSCALER_METRIC_PORT": str(quiet_port()),
            **variables,
        }

    def start_head(self, *options, cpus=0, job_server=False, **variables):
        ports = {"": self.port, "dashboard-": self.job_port}
        ports["ray-client-server-"] = quiet_port()
        options += tuple(f"--{name}port={port}" for name, port in ports.items())
        options += "--head", f"--include-dashboard={job_server}"
        options += f"--num-cpus={cpus}", "--num-gpus=0", f"--object-store-memory={STORE_BYTES}"
        options += "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"
        self.head = self._start([SCRIPTS / "ray", "start", "--block", *options], variables)

    def add_node(self, cpus, gpus=0, **variables):
        script = Path(__file__).with_name("node.py")
        return self._start(
            [sys.executable, script, self.address, cpus, gpus, STORE_BYTES], variables
        )

    def start_autoscaling(self, version, most_nodes, cpus=0, job_server=False):
        """Ray's real autoscaler, whose nodes are processes here with 2 CPUs and a GPU each."""
        worker = {"CPU": 2, "GPU": 1, "object_store_memory": STORE_BYTES}
        config = {
            "cluster_name": "test",
            "provider": {
                # As `fake_multinode` it needs a file of defaults that Ray's wheel leaves out.
                "type": "external",
                "module": f"{FAKE_PROVIDER}.FakeMultiNodeProvider",
                "use_node_id_as_ip": True,
                "disable_node_updaters": True,
                "disable_launch_config_check": True,
                "gcs_address": self.address,
            },
            "max_workers": most_nodes,
            "idle_timeout_minutes": 0.25,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                "ray.head.default": {
                    "resources": {"CPU": cpus},
                    "node_config": {},
                    "max_workers": 0,
                },
                "gpu": {"resources": worker, "node_config": {}, "max_workers": most_nodes},
            },
        }
        commands = "initialization", "setup", "head_setup", "worker_setup"
        for name in *commands, "head_start_ray", "worker_start_ray":
            config[f"{name}_commands"] = []
        config |= {"auth": {}, "file_mounts": {}, "cluster_synced_files": []}
        path = self.folder / "autoscaling.yaml"
        path.write_text(yaml.safe_dump(config))
        variables = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": str(int(version == 2))}
        if version == 2:
            variables["RAY_CLOUD_INSTANCE_ID"] = FAKE_HEAD
        option = f"--autoscaling-config={path}"
        self.start_head(option, cpus=cpus, job_server=job_server, **variables)

    def added_nodes(self):
        """The raylets that the autoscaler runs."""
        raylets = self.head.titled("raylet/raylet --raylet_socket_name")
        return [raylet for raylet in raylets if raylet not in self.head.titled(f"_id={FAKE_HEAD} ")]

    def jobs(self):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        listed = requests.get(f"{self.url}/api/jobs/", headers=headers, timeout=60).json()
        return sorted(listed, key=lambda job: job["start_time"])

    def _start(self, command, variables):
        variables = self.variables | variables | {"PYTHONUNBUFFERED": "1"}
        node = self.enter_context(Process(command, self.folder, variables))
        node.until(lambda: "Ray runtime started" in node.output)
        return node


def listening_addresses(started):
    found = set()
    for process in started.family():
        with contextlib.suppress(psutil.Error):
            found |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return {address.removeprefix("::ffff:") for address in found}


def quiet_port():
    """Below those that the kernel hands out, as Ray binds it only seconds later."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
