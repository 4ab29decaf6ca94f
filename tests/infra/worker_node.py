"""A worker with the arguments of `ray start`, started as `ray.cluster_utils` starts its nodes.

The command itself starts no worker while Ray is held to 127.0.0.1, so it only parses them here.
"""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams
from ray.scripts.scripts import start

if __name__ == "__main__":
    with start.make_context("start", sys.argv[1:]) as context:
        given = {
            name: value
            for name, value in context.params.items()
            if context.get_parameter_source(name).name == "COMMANDLINE" and name != "block"
        }
    given["gcs_address"] = given.pop("address")
    node = Node(RayParams(node_ip_address="127.0.0.1", **given), head=False)
    print("Ray runtime started", flush=True)
    signal.pause()
