"""Requests to S3, with its errors put in our terms and its outages waited out."""

import errno
import functools
import logging
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import boto3
import botocore.config
import botocore.exceptions as boto_errors
import urllib3.exceptions

from infra import stopping
from infra.errors import InfraError, StorageUnavailable, one_line

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_PASSING_CODES = {"RequestTimeout", "ConditionalRequestConflict", "ExpiredToken", "QuotaExceeded"}


class ConditionFailed(Exception):
    """A conditional write found the object changed."""


def client() -> Any:
    return _client(os.environ.get("AWS_ENDPOINT_URL"))


@functools.cache
def _client(_endpoint: str | None) -> Any:
    config = botocore.config.Config(
        connect_timeout=5,
        read_timeout=30,
        retries={"total_max_attempts": 2},
        # Many S3-compatible servers refuse the checksum trailers that boto3 adds by default.
        request_checksum_calculation="when_required",
    )
    return boto3.session.Session().client("s3", config=config)


def patiently(request: Callable[[], Result], where: str, patience_seconds: float) -> Result:
    deadline, pause = time.monotonic() + patience_seconds, 0.5
    while True:
        try:
            return _once(request, where)
        except StorageUnavailable as outage:
            if time.monotonic() + pause > deadline:
                raise
            if pause == 0.5:
                logger.warning("%s; waiting up to %.0f s", outage, patience_seconds)
            stopping.sleep(pause)
            pause = min(2 * pause, 8)


def _once(request: Callable[[], Result], where: str) -> Result:
    try:
        return request()
    except boto_errors.ClientError as error:
        code = error.response["Error"].get("Code")
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if code == "NoSuchBucket":
            raise InfraError(f"the bucket of {where} does not exist") from None
        if status == 404:
            raise FileNotFoundError(errno.ENOENT, "No such object", where) from None
        if status == 412:
            raise ConditionFailed(where) from None
        if status >= 500 or status == 429 or code in _PASSING_CODES:
            raise StorageUnavailable(f"S3 is unavailable at {where} ({code})") from None
        raise InfraError(f"S3 refused {where} ({code}); check the credentials") from None
    except boto_errors.NoCredentialsError:
        raise InfraError(
            f"no credentials for {where}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from None
    except boto_errors.ParamValidationError:
        raise InfraError(f"{where} is no valid S3 location") from None
    except (boto_errors.BotoCoreError, urllib3.exceptions.HTTPError, OSError) as error:
        raise StorageUnavailable(f"S3 is unavailable at {where}: {one_line(error)}") from None
