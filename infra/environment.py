"""What we set in Ray, MLflow and the rest. Each variable yields to the user's own."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Mapping

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # The view retries by itself, and a blind retry of "create run" makes duplicates.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# On Linux too, this keeps Ray on 127.0.0.1.
RAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# What importing MLflow sets where MLFLOW_LOGGING_LEVEL is not given.
_MLFLOW_LEVELS = {"mlflow": logging.INFO, "alembic": logging.WARNING, "huey": logging.WARNING}


def configure_libraries() -> None:
    """For a process that is ours, before it imports the libraries."""
    os.environ.update(_DEFAULTS | dict(os.environ))
    if is_embedded():
        os.environ.update(RAY_ON_LOOPBACK)


@contextlib.contextmanager
def libraries_configured() -> Iterator[None]:
    """For a caller's process, which gets its variables and log levels back afterwards."""
    sets_levels = "mlflow" not in sys.modules and "MLFLOW_LOGGING_LEVEL" not in os.environ
    try:
        with default_variables(_DEFAULTS):
            yield
    finally:
        if sets_levels and "mlflow" in sys.modules:
            for name, level in _MLFLOW_LEVELS.items():
                logging.getLogger(name).setLevel(level)


@contextlib.contextmanager
def default_variables(defaults: Mapping[str, str]) -> Iterator[None]:
    """Whatever else the block does to the environment is undone too."""
    before = dict(os.environ)
    os.environ.update({name: value for name, value in defaults.items() if name not in before})
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


@contextlib.contextmanager
def log_level(name: str, level: int) -> Iterator[None]:
    logger = logging.getLogger(name)
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


def is_embedded() -> bool:
    """Ray's job server sets RAY_ADDRESS for its jobs, and users set it to attach by hand."""
    return os.environ.get("RAY_ADDRESS", "local") in ("", "local")


def is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
