"""Submits a command to Ray's job server and follows it."""

import asyncio
import logging
import os
import shlex
import sys
from pathlib import Path

from ray.job_submission import JobStatus, JobSubmissionClient

from infra.errors import InfraError, one_line, redact


def connect(address: str) -> JobSubmissionClient:
    """Ray finds its token by itself, in RAY_AUTH_TOKEN, RAY_AUTH_TOKEN_PATH or ~/.ray."""
    if not address.startswith(("http://", "https://")):
        raise InfraError(f"--address is {address}; give the job server, as in http://head:8265")
    os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray prefers the environment to an argument.
    for name in "ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk":
        logging.getLogger(name).setLevel(logging.WARNING)
    try:
        client = JobSubmissionClient(address)
        client.list_jobs()
    except Exception as error:  # Refusals come as several unrelated types.
        raise InfraError(
            f"cannot use the Ray job server at {address}: {one_line(error)}"
        ) from error
    return client


def submit(
    client: JobSubmissionClient, command: list[str], folder: Path, variables: dict[str, str]
) -> str:
    """Ray shows `variables` in its dashboard and logs, so they must hold no secret."""
    environment = {"working_dir": str(folder), "env_vars": variables}
    return client.submit_job(entrypoint=shlex.join(command), runtime_env=environment)


def follow(client: JobSubmissionClient, job: str) -> None:
    async def print_logs() -> None:
        async for text in client.tail_job_logs(job):
            print(redact(text), end="", file=sys.stderr, flush=True)

    asyncio.run(print_logs())
    status = client.get_job_status(job)
    if status != JobStatus.SUCCEEDED:
        raise InfraError(f"the Ray job {job} is {status}")
