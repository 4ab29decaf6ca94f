"""A head with a job server and two nodes with a pretend GPU each, alive until this process ends."""

import os
import signal
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    folder, port = Path(sys.argv[1]), int(sys.argv[2])
    small = {"object_store_memory": 80 * 2**20, "dashboard_agent_listen_port": 0}
    os.environ["XDG_CACHE_HOME"] = str(folder / "head")
    cluster = Cluster()
    cluster.add_node(
        num_cpus=0,
        include_dashboard=True,
        dashboard_host="127.0.0.1",
        dashboard_port=port,
        temp_dir=str(folder / "ray"),
        **small,
    )
    # As `ray start` does. Without it the job server picks any Ray on the machine.
    (folder / "ray/ray_current_cluster").write_text(cluster.address)
    for name in "first", "second":
        os.environ["XDG_CACHE_HOME"] = str(folder / name)
        cluster.add_node(
            num_cpus=2, num_gpus=1, resources={name: 1}, temp_dir=str(folder / name), **small
        )
    print("ready", flush=True)
    signal.pause()
