"""Servers on loopback: the real programs where they are installed, and stand-ins elsewhere."""

import contextlib
import http.client
import http.server
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import urllib.parse
import uuid
from pathlib import Path

import boto3
import requests
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.support import Process


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    try:
        return requests.get(url, timeout=2).status_code < 500
    except requests.RequestException:
        return False


def program(name, *folders):
    """CI insists on the real thing."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found or not os.environ.get("HPO_REAL_SERVERS"), f"{name} is not installed"
    return found


@contextlib.contextmanager
def s3(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command, ready = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], url
    if minio := program("minio"):
        command = [
            minio,
            "server",
            folder / "data",
            "--address",
            f"127.0.0.1:{port}",
            "--certs-dir",
            folder,
        ]
        ready = f"{url}/minio/health/cluster"
    env = {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with Process(command, folder, env) as server:
        server.until(lambda: answers(ready))
        yield url


def new_bucket():
    name = f"test-{uuid.uuid4().hex[:12]}"
    boto3.session.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@contextlib.contextmanager
def database(folder):
    initdb = program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))
    if not initdb:
        yield f"sqlite:///{folder}/server.db"
        return
    as_user = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []
    port = free_port()
    with tempfile.TemporaryDirectory() as data:
        if as_user:
            shutil.chown(data, "postgres")
        subprocess.run(
            [*as_user, initdb, "-A", "trust", "-U", "mlflow", "-E", "UTF8", "--no-sync", data],
            check=True,
            capture_output=True,
            cwd=data,
        )
        command = [Path(initdb).resolve().with_name("postgres"), "-D", data, "-k", data, "-F"]
        with Process([*as_user, *command, "-h", "127.0.0.1", "-p", port], folder) as server:
            server.until(lambda: "ready to accept connections" in server.output)
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"


@contextlib.contextmanager
def mlflow(folder, artifacts):
    port = free_port()
    with database(folder) as uri:
        command = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--backend-store-uri",
            uri,
            "--workers",
            1,
        ]
        command += ["--artifacts-destination", artifacts, "--host", "127.0.0.1", "--port", port]
        with Process(command, folder, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}) as server:
            server.until(lambda: answers(f"http://127.0.0.1:{port}/health"))
            yield f"http://127.0.0.1:{port}"


class Switch(socketserver.ThreadingTCPServer):
    """A relay in front of one of our servers, which a test can turn off or freeze."""

    daemon_threads, block_on_close = True, False

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.target = ("127.0.0.1", urllib.parse.urlsplit(url).port)
        self.url, self.mode = f"http://127.0.0.1:{self.server_address[1]}", "on"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _address):
        with socket.create_connection(self.target) as server:
            threading.Thread(target=self._relay, args=(server, client), daemon=True).start()
            self._relay(client, server)

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(2**18)) and self.mode != "off":
                if self.mode == "on":
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Relay(http.server.ThreadingHTTPServer):
    """Our S3 server with another's quirk.

    `quirk(request)` sees each request first, and may wait, remove headers, or return
    (status, code, message) to refuse it. With `request.lose_answer` set, it is carried out and
    the connection dropped.
    """

    block_on_close = False

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _RelayedRequest)
        self.port, self.url = (
            urllib.parse.urlsplit(url).port,
            f"http://127.0.0.1:{self.server_port}",
        )
        self.quirk = lambda request: None
        self.credentials = Credentials(
            os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        )
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _RelayedRequest(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.lose_answer, signed = False, len(self.headers)
        if refusal := self.server.quirk(self):
            status, code, message = refusal
            body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
            return self.answer(status, [("Content-Length", len(body))], body)
        headers = dict(self.headers)
        if len(headers) != signed:
            request = AWSRequest(self.command, self.server.url + self.path, headers, self.body)
            S3SigV4Auth(self.server.credentials, "s3", "us-east-1").add_auth(request)
            headers = dict(request.headers)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.port)) as s3:
            s3.request(self.command, self.path, self.body, headers)
            response = s3.getresponse()
            body = response.read()
        if self.lose_answer:
            self.close_connection = True
            return None
        kept = [header for header in response.getheaders() if header[0] != "Transfer-Encoding"]
        if response.chunked:
            kept.append(("Content-Length", len(body)))
        return self.answer(response.status, kept, body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
