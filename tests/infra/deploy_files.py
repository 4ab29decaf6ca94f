"""The commands and variables that the deploy files give, moved from containers to loopback."""

import contextlib
import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

import yaml

from tests.servers import free_port
from tests.support import REPOSITORY, Process

DEPLOY = REPOSITORY / "infra/deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_VARIABLES = dict(
    pair.split("=") for line in re.findall("(?m)^ENV (.*)", DOCKERFILE) for pair in line.split()
)


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


@contextlib.contextmanager
def home():
    # Socket paths must be short.
    with tempfile.TemporaryDirectory(prefix="d", dir="/tmp", ignore_cleanup_errors=True) as folder:
        # Without this file a Ray head asks the cloud metadata addresses where it runs.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        yield Path(folder)


def in_image(command, folder, variables):
    """With the image's variables and the file's, and none of ours but those that keep it here."""
    ours = dict.fromkeys(n for n in os.environ if n.startswith(("AWS_", "MLFLOW_", "RAY_")))
    on_loopback = {
        "HOME": str(folder),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(REPOSITORY),
        "RAY_TMPDIR": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return Process(command, folder, ours | IMAGE_VARIABLES | variables | on_loopback)


def ray_start(options, folder, variables, **addresses):
    """Nodes that share a machine need ports of their own, and little memory."""
    ports = "object-manager", "dashboard-agent-listen", "metrics-export", "ray-client-server"
    options = options | {f"{name}-port": free_port() for name in ports}
    options |= {"min-worker-port": 0, "max-worker-port": 0, "object-store-memory": 80 * 2**20}
    options |= {name.replace("_", "-"): value for name, value in addresses.items()} | {"block": ""}
    flags = [f"--{name}" if value == "" else f"--{name}={value}" for name, value in options.items()]
    worker = [sys.executable, Path(__file__).with_name("worker_node.py")]
    return in_image((["ray", "start"] if "head" in options else worker) + flags, folder, variables)


def aws_nodes(token, folder):
    """The options and variables of the head and a worker, as `ray up` sets them."""
    config = load("ray-aws.yaml")
    (folder / ".ray").mkdir()
    (folder / ".ray/auth_token").write_text(token)
    for role, node_type in ("head", config["head_node_type"]), ("worker", "gpu"):
        # Not the `ray stop` before it, which outside a container would end other people's Ray.
        words = shlex.split(config[f"{role}_start_ray_commands"][-1].partition("ray start")[2])
        options = dict(word.removeprefix("--").partition("=")[::2] for word in words)
        options.pop("autoscaling-config", None)  # That autoscaler would call AWS.
        resources = json.dumps(config["available_node_types"][node_type]["resources"])
        yield options, {"RAY_AUTH_MODE": config["auth_mode"], "RAY_OVERRIDE_RESOURCES": resources}


def kuberay_nodes(token, _folder):
    """The same, as KubeRay's operator derives them from a pod."""
    cluster = load("rayjob.yaml")["spec"]["rayClusterSpec"]
    head = {"head": "", "no-monitor": ""}  # Its autoscaler is a container that calls Kubernetes.
    for group, role in (cluster["headGroupSpec"], head), (cluster["workerGroupSpecs"][0], {}):
        container = group["template"]["spec"]["containers"][0]
        limits = container["resources"]["limits"]
        options = {"num-cpus": limits["cpu"], "num-gpus": limits.get("nvidia.com/gpu", 0)}
        options["memory"] = int(limits["memory"].removesuffix("Gi")) * 2**30
        variables = {entry["name"]: entry["value"] for entry in container.get("env", [])}
        if cluster.get("authOptions", {}).get("mode") == "token":
            variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        yield role | options | group["rayStartParams"], variables


def compose_service(name, folder, moved, command=None):
    """`moved` has the text that names another container or a variable, with what is meant here."""

    def here(text):
        return re.sub("|".join(map(re.escape, moved)), lambda match: moved[match[0]], text)

    service = load("compose.yaml")["services"][name]
    variables = {name: here(value) for name, value in service["environment"].items()}
    words = [here(word) for word in command or service["command"]]
    assert "0.0.0.0" not in str(words)
    return in_image(words, folder, variables)
