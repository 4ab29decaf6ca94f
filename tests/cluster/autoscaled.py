"""Submits a study to an autoscaling cluster with no workers, kills a node, and exports the winner.

python -m tests.cluster.autoscaled --study quick --data PATH

Everything is real and on loopback: Ray's autoscaler, its job server with a token, and MinIO. Only
the GPUs are pretend.
"""

import argparse
import contextlib
import os
import tempfile
import time
from pathlib import Path

import psutil

from tests import servers
from tests.cluster.ray_cluster import CLIENT, PRETEND_GPUS, Cluster, listening_addresses
from tests.support import hpo

MOST_NODES = 2
KILLED = "killed a node"


@contextlib.contextmanager
def autoscaling_cluster():
    with Cluster(PYTHONPATH=PRETEND_GPUS) as cluster:
        cluster.start_autoscaling(version=2, most_nodes=MOST_NODES, job_server=True)
        yield cluster


def submit(cluster, folder, *arguments):
    return hpo(folder, "submit", *arguments, "--address", cluster.url, env=CLIENT)


def grow_lose_a_node_and_finish(cluster, run, seconds, say):
    def until(text, event):
        run.until(lambda: time.sleep(0.2) or text in run.output, seconds)
        say(event)

    assert not cluster.added_nodes()
    until("Waiting for a node with 1 CPU and 1 GPU", "the job waits for a node")
    until("the study in", "a node has come, and the study starts")
    until(f"Up to {MOST_NODES} trials at once", f"the cluster has its {MOST_NODES} nodes")
    assert listening_addresses(cluster.head) == {"127.0.0.1"}
    until(" epoch ", "the first epoch is scored")

    def busy_node():
        workers = cluster.head.workers()
        with contextlib.suppress(psutil.Error):
            return workers and workers[-1].parent()

    node = run.until(busy_node, seconds)
    assert node in cluster.added_nodes()
    for process in node, *node.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    say(KILLED)
    until("lost its worker", "the study has noticed")
    run.popen.wait(seconds)
    run.finish()
    assert cluster.jobs()[-1]["status"] == "SUCCEEDED"
    say("the job has succeeded")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", default="quick")
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options, started = parser.parse_args(), time.monotonic()
    study = Path(options.study).resolve() if Path(options.study).is_file() else options.study

    def say(event):
        print(f"{time.monotonic() - started:6.0f} s  {event}", flush=True)

    import tests.conftest  # noqa: F401  It keeps the libraries to our own servers.

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["AWS_ENDPOINT_URL"] = stack.enter_context(servers.s3(folder))
        where = "--storage", f"{servers.new_bucket()}/studies"
        cluster = stack.enter_context(autoscaling_cluster())
        say("S3 and a head with no workers are up")
        arguments = [study, "--data", options.data.resolve(), "--name", "autoscaled", *where]
        arguments += [f"--set={change}" for change in options.set]
        with submit(cluster, folder, *arguments) as run:
            grow_lose_a_node_and_finish(cluster, run, seconds=7200, say=say)
        export = hpo(folder, "export", "autoscaled", "--to", "export", *where).finish()
        say(export.output.strip())
        cluster.head.until(lambda: time.sleep(0.5) or not cluster.added_nodes())
        say("the idle nodes are gone")
        print(f"\nThe job's log:\n{run.output}")


if __name__ == "__main__":
    main()
