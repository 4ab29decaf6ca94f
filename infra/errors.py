"""What can go wrong around a study, and how to say it without leaking a secret."""

import os
import re

_SECRET_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "PGPASSWORD",
    "RAY_AUTH_TOKEN",
)
_URL_VARIABLES = ("AWS_ENDPOINT_URL", "MLFLOW_TRACKING_URI", "RAY_ADDRESS")
_URL_SECRET = re.compile(
    r"(?i)(?<=[?&;])([\w-]{0,20}(?:password|passwd|pwd|secret|token|signature|credential|api_?key))"
    r"=[^&\s]*"
)
# A URL ends at a space, or where a list's next one begins.
_URL = re.compile(r"(?P<scheme>\w{1,20})://(?P<rest>(?:(?![,;\"'(][\w+]{1,30}://)\S)*)")
_HOST_AND_PORT = re.compile(r"(?P<host>\[[\w:.%]+\]|[\w.-]+)(?::(?P<port>\d{1,5}))?")
_REST_OF_PASSWORD = re.compile(r"(?:(?!://)[^@\n]){1,64}@(?:\S{0,64}@)?(?=[\w\[])")
_USUAL_PORTS = {"80", "443", "5000", "8000", "8080", "8265", "8443", "9000"}


class InfraError(RuntimeError):
    """Says in one line what around the study is missing or broken."""


class StorageUnavailable(InfraError):
    """Storage is down, full or closed to us. What it holds is intact, so the study can resume."""


class StudyBusy(InfraError):
    """Another driver writes this study."""


class JournalDamaged(InfraError):
    """A file of the journal is missing or cut short. `surviving` is every line that is left."""

    def __init__(self, message: str, surviving: bytes = b"") -> None:
        super().__init__(message)
        self.surviving = surviving


def redact(text: str) -> str:
    secrets = [os.environ.get(name, "") for name in _SECRET_VARIABLES]
    for url in (os.environ.get(name, "") for name in _URL_VARIABLES):
        secrets += [url[start : end - 1].partition(":")[2] for start, end in _logins(url)]
    kept, position = [], 0
    for start, end in _logins(text):
        kept.append(text[position:start])
        position = end
    text = _URL_SECRET.sub(r"\1=***", "".join(kept) + text[position:])
    for secret in secrets:
        if len(secret) >= 8:
            text = text.replace(secret, "***")
    return text


def holds_login(url: str) -> bool:
    return bool(_logins(url) or _URL_SECRET.search(url))


def one_line(error: BaseException | str) -> str:
    return redact(" ".join(str(error).split()))[:400] or type(error).__name__


def _logins(text: str) -> list[tuple[int, int]]:
    """Where each `user:password@` lies. People paste passwords unescaped, so no parser can tell."""
    spans = []
    for url in _URL.finditer(text):
        rest, start = url["rest"], url.start("rest")
        authority = _authority(rest)
        if _is_server(url["scheme"], authority, rest):
            continue
        end = start + (rest if ":" in authority else authority).rfind("@") + 1
        # With no port after its colon, the "host" may be a user whose password holds a space.
        host = _authority(text[end : url.end()])
        if ":" in host and not re.search(r":\d+\W*$", host):
            end = more.end() if (more := _REST_OF_PASSWORD.match(text, url.end())) else end
        if end > start:
            spans.append((start, end))
    return spans


def _authority(rest: str) -> str:
    return re.split(r"[/?#]", rest, maxsplit=1)[0]


def _is_server(scheme: str, authority: str, rest: str) -> bool:
    """Tells `host:5000/me@lab` from `me:1234/abc@host`. In doubt, it is a password."""
    if not (server := _HOST_AND_PORT.fullmatch(authority)):
        return False
    host, before_at = server["host"], rest.partition("@")[0]
    if not server["port"] or "@" not in rest or host.startswith("["):
        return True
    if re.search(r"/.*\?\w+=", before_at[:500]):  # The @ is in a query.
        return True
    familiar = "." in host or host == "localhost" or server["port"] in _USUAL_PORTS
    return familiar and scheme.lower() in ("http", "https")
