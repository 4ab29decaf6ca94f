"""Requests to S3, with its errors put in our terms and its outages waited out."""

import contextlib
import errno
import functools
import logging
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import boto3
import botocore.config
import botocore.exceptions as boto_errors
import urllib3.exceptions

from infra import stopping
from infra.errors import InfraError, StorageUnavailable, one_line

logger = logging.getLogger(__name__)


_PASSING_CODES = {"RequestTimeout", "ConditionalRequestConflict", "QuotaExceeded"}
_EXPIRED_CODES = {"ExpiredToken", "TokenRefreshRequired"}
_CREDENTIAL_CODES = {
    "InvalidAccessKeyId",
    "InvalidToken",
    "InvalidTokenId",
    "SignatureDoesNotMatch",
}
_NO_CREDENTIALS = (
    boto_errors.CredentialRetrievalError,
    boto_errors.NoCredentialsError,
    boto_errors.PartialCredentialsError,
    boto_errors.ProfileNotFound,
    boto_errors.SSOError,
    boto_errors.TokenRetrievalError,
)

_Variables = tuple[tuple[str, str], ...]
_accepted: set[_Variables] = set()
"""The settings under which a request has succeeded in this process."""


class ConditionFailed(Exception):
    """A conditional write found the object changed."""


class Outage(StorageUnavailable):
    """It may pass, so it is waited out."""


class _Denied(StorageUnavailable):
    """Credentials that are read anew may be accepted."""


class _BadCredentials(_Denied):
    """Also, if they were once good, someone may be about to renew them."""


class _Expired(_BadCredentials):
    pass


def patiently[Result](
    request: Callable[[Any], Result], where: str, patience_seconds: float
) -> Result:
    """Calls `request` with a boto3 client."""
    deadline, pause = time.monotonic() + patience_seconds, 0.5
    while True:
        try:
            return _with_current_credentials(request, where)
        except Outage as outage:
            if time.monotonic() + pause > deadline:
                raise
            if pause == 0.5:
                logger.warning("%s; waiting up to %.0f s", outage, patience_seconds)
            stopping.sleep(pause)
            pause = min(2 * pause, 8)


def _with_current_credentials[Result](request: Callable[[Any], Result], where: str) -> Result:
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))

    def attempt() -> Result:
        with in_our_terms(where):
            result = request(_client(variables))
        _accepted.add(variables)
        return result

    try:
        return attempt()
    except _Denied:
        _client.cache_clear()  # boto3 reads a credentials file only once for each session.
    try:
        return attempt()
    except _BadCredentials as error:
        renewable = not os.environ.get("AWS_ACCESS_KEY_ID")  # Nobody can change our variables.
        if renewable and (variables in _accepted or isinstance(error, _Expired)):
            raise Outage(*error.args) from None
        raise


@functools.lru_cache(maxsize=4)
def _client(_variables: _Variables) -> Any:
    config = botocore.config.Config(
        connect_timeout=5,
        read_timeout=30,
        retries={"total_max_attempts": 2},
        # Many S3-compatible servers refuse the checksums that boto3 adds by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        return boto3.session.Session().client("s3", config=config)
    except ValueError as error:
        raise InfraError(f"S3's settings are wrong: {one_line(error)}") from None


@contextlib.contextmanager
def in_our_terms(where: str) -> Iterator[None]:
    try:
        yield
    except boto_errors.ClientError as error:
        raise _refusal(error.response, where) from None
    except _NO_CREDENTIALS as error:
        raise _BadCredentials(
            f"no credentials for {where} ({one_line(error)}); set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or a profile in ~/.aws"
        ) from None
    except boto_errors.ParamValidationError:
        raise InfraError(f"{where} is no valid S3 location") from None
    except (boto_errors.BotoCoreError, urllib3.exceptions.HTTPError, ConnectionError) as error:
        raise Outage(f"S3 is unavailable at {where}: {one_line(error)}") from None
    except RuntimeError as error:
        if "credentials are still expired" not in str(error):  # botocore has no class for it.
            raise
        raise _Expired(f"the credentials for {where} have expired; renew them") from None


def _refusal(response: dict[str, Any], where: str) -> Exception:
    code, message = (response.get("Error", {}).get(part) for part in ("Code", "Message"))
    status = response["ResponseMetadata"]["HTTPStatusCode"]
    answer = one_line(": ".join(filter(None, [code or str(status), message])))
    refused = f"S3 refused {where} ({answer})"
    if code == "NoSuchBucket":
        return StorageUnavailable(f"the bucket of {where} does not exist{_endpoint_advice()}")
    if status == 404 and code != "NoSuchUpload":
        return FileNotFoundError(errno.ENOENT, "No such object", where)
    if status == 412:
        return ConditionFailed(where)
    if code in _EXPIRED_CODES:
        return _Expired(f"{refused}; renew the credentials")
    if code in _CREDENTIAL_CODES:
        return _BadCredentials(f"{refused}; check the credentials{_endpoint_advice()}")
    if code == "AccessDenied":
        return _Denied(f"{refused}; check what the bucket's policy and your role allow")
    if (status >= 500 and status != 501) or status in (408, 429) or code in _PASSING_CODES:
        return Outage(f"S3 is unavailable at {where} ({answer})")
    return StorageUnavailable(refused)


def _endpoint_advice() -> str:
    if os.environ.get("MLFLOW_S3_ENDPOINT_URL") and not os.environ.get("AWS_ENDPOINT_URL"):
        return "; MLFLOW_S3_ENDPOINT_URL is MLflow's alone, so give the server with --s3-endpoint"
    return ""
