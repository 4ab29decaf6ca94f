"""A worker node, started as Ray's own test clusters do. `ray start` has none on loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    address, (cpus, gpus, store_bytes) = sys.argv[1], map(int, sys.argv[2:])
    ports = dict.fromkeys(["min_worker_port", "max_worker_port", "dashboard_agent_listen_port"], 0)
    settings = RayParams(
        gcs_address=address, num_cpus=cpus, num_gpus=gpus, object_store_memory=store_bytes, **ports
    )
    Node(settings, head=False, spawn_reaper=False)
    print("Ray runtime started")
    signal.pause()
