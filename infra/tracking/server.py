"""MLflow's UI on the embedded store, which never outlives the process that started it."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator

from infra import stopping
from infra.errors import InfraError, one_line
from infra.storage.mlflow_s3 import mlflow_s3_settings
from infra.tracking.location import TrackingLocation

HOST = "127.0.0.1"
_SETTINGS = {
    # Its job runner starts several more processes, for features that studies do not use.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    # A connection that is kept open would go on reading a database that has been rebuilt.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
# The shell's input closes however its parent dies, and it then ends its whole process group.
_GUARDED = '{ "$@"; kill -KILL 0; } </dev/null & read -r _; kill -KILL 0'


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError, OverflowError:
        raise InfraError(f"port {port} is not free; --port sets another") from None


@contextlib.contextmanager
def serving(location: TrackingLocation, port: int) -> Iterator[Callable[[], None]]:
    """Enters once the server answers. Gives a check that raises if it has ended."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", location.uri]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    with mlflow_s3_settings(location.artifact_root):
        environment = os.environ | _SETTINGS
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            ["sh", "-c", _GUARDED, "sh", *command],
            cwd=location.local_folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):

        def check_running() -> None:
            if server.poll() is not None:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 300))
                last_words = one_line(log.read().decode(errors="replace"))
                raise InfraError(f"the MLflow server ended: {last_words}")

        try:
            while not _answers(port):
                check_running()
                stopping.sleep(0.3)
            yield check_running
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)


def _answers(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=2)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError, http.client.HTTPException:
            return False
