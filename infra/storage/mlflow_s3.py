"""MLflow makes its own S3 client, which takes its settings from the process alone."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping

from infra.storage.interface import is_s3

_CHECKSUMS = "AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION"
_one_at_a_time = threading.RLock()


@contextlib.contextmanager
def mlflow_s3_settings(artifact_root: str | None) -> Iterator[None]:
    """Inside, MLflow reaches S3 as the storage does. None is a root that a server chooses."""
    if artifact_root and not is_s3(artifact_root):
        yield
        return
    import boto3

    with _one_at_a_time:
        wanted: dict[str, str | None] = {
            name: os.environ.get(name, "when_required") for name in _CHECKSUMS
        }
        if artifact_root:  # It lies in the storage, whichever server the user's own MLflow has.
            wanted["MLFLOW_S3_ENDPOINT_URL"] = None
        before, session = {name: os.environ.get(name) for name in wanted}, boto3.DEFAULT_SESSION
        _set_variables(wanted)
        # MLflow makes a new client every five minutes, but a session never rereads its keys.
        boto3.DEFAULT_SESSION = None
        try:
            yield
        finally:
            boto3.DEFAULT_SESSION = session
            _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
