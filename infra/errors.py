"""What can go wrong around a study, and how to say it without leaking a secret."""

import os
import re

_SECRET_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "RAY_AUTH_TOKEN",
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_URL_SECRET = re.compile(r"(?i)(?<=[?&])(password|pwd|token|signature)=[^&\s]*")


class InfraError(RuntimeError):
    """Says in one line what around the study is missing or broken."""


class StorageUnavailable(InfraError):
    """Storage is down or full. What it holds is intact, so the study can resume."""


class StudyBusy(InfraError):
    """Another driver writes this study."""


def redact(text: str) -> str:
    for name in _SECRET_VARIABLES:
        if len(secret := os.environ.get(name, "")) >= 8:
            text = text.replace(secret, "***")
    return _URL_SECRET.sub(r"\1=***", _URL_LOGIN.sub("", text))


def holds_login(url: str) -> bool:
    return bool(_URL_LOGIN.search(url) or _URL_SECRET.search(url))


def one_line(error: BaseException | str) -> str:
    return redact(" ".join(str(error).split()))[:400] or type(error).__name__
