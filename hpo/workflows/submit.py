"""`hpo submit`: puts data and weights into storage, and ships code and settings as a Ray job."""

import logging
import os
import shutil
import tempfile
import urllib.parse
from pathlib import Path

import yaml

from hpo.engine.user_code import copy_user_methods
from hpo.record.study import open_root
from hpo.settings.study_config import StudyConfig
from hpo.workflows.checks import check
from hpo.workflows.uploads import upload_inputs
from infra.deploy import jobs
from infra.errors import holds_login
from infra.storage import is_s3
from model.errors import InputError
from trainables import PACKAGES, ROOT

logger = logging.getLogger(__name__)

SHIPPED_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION", "MLFLOW_TRACKING_URI")


def submit_study(config: StudyConfig, storage: str, address: str, wait: bool, dry_run: bool) -> str:
    is_near = urllib.parse.urlsplit(address).hostname in ("127.0.0.1", "localhost", "::1")
    if not (is_s3(storage) or is_near or Path(storage).is_absolute()):
        raise InputError(
            "a cluster needs --storage s3://bucket/prefix, or the full path of a shared folder"
        )
    variables = {name: os.environ[name] for name in SHIPPED_VARIABLES if os.environ.get(name)}
    for name, value in variables.items():
        if holds_login(value):
            raise InputError(
                f"{name} holds a login, which Ray would display; set that on the cluster"
            )
    client = jobs.connect(address)
    checked, root = check(config, storage), open_root(storage)

    shipped = upload_inputs(root, checked)
    command = ["python", "-m", "hpo", "run", "study.yaml", "--storage", root.uri]
    with tempfile.TemporaryDirectory(prefix="hpo-job-") as scratch:
        folder = Path(scratch)
        for package in PACKAGES:
            shutil.copytree(
                ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__")
            )
        copy_user_methods(folder)
        (folder / "study.yaml").write_text(yaml.safe_dump(shipped.as_written(), sort_keys=False))
        job = jobs.submit(client, command + ["--dry-run"] * dry_run, folder, variables)
    logger.info("Submitted %s. It runs on if you leave; `ray job stop %s` pauses it", job, job)
    if wait:
        jobs.follow(client, job)
    return job
