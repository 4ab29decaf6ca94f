"""`hpo submit`: puts data and weights into storage, and ships code and settings as a Ray job."""

import hashlib
import logging
import os
import shutil
import tempfile
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from hpo import networks
from hpo.config import StudyConfig
from hpo.runner import check
from hpo.study import open_root
from hpo.study_file import changed
from infra import jobs
from infra.errors import holds_login
from infra.storage import Storage, is_s3
from model import pretrained
from model.data.folders import image_files
from model.data.source import DEMO
from model.errors import InputError
from trainables import PACKAGES, ROOT

logger = logging.getLogger(__name__)

DATA_FOLDER = "_data"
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

    changes = upload_data(root, config)
    needed = networks.weights_needed(config, checked.plan.models())
    keys = {name: networks.provide_weights(root, name) for name in needed}
    for setting, name in networks.weights_from_files(config).items():
        changes[setting] = f"{root.uri}/{keys[name]}"
    command = ["python", "-m", "hpo", "run", "study.yaml", "--storage", root.uri]
    with tempfile.TemporaryDirectory(prefix="hpo-job-") as scratch:
        folder = Path(scratch)
        for package in PACKAGES:
            shutil.copytree(
                ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__")
            )
        (folder / "study.yaml").write_text(
            yaml.safe_dump(changed(config, changes).as_written(), sort_keys=False)
        )
        job = jobs.submit(client, command + ["--dry-run"] * dry_run, folder, variables)
    logger.info("Submitted %s. It runs on if you leave; `ray job stop %s` pauses it", job, job)
    if wait:
        jobs.follow(client, job)
    return job


def upload_data(root: Storage, config: StudyConfig) -> dict[str, Any]:
    """Returns the settings that point at the copies."""
    source = config.data
    if source.path is None or source.path == DEMO or is_s3(source.path):
        return {}
    if not source.folders or Path(source.path).is_file():
        return {"data.path": _upload(root, Path(source.path))}
    folders = {
        split: {
            domain: folder
            if is_s3(folder)
            else _upload(root, source.path / Path(folder).expanduser())
            for domain, folder in named.items()
        }
        for split, named in source.folders.items()
    }
    return {"data.path": None, "data.folders": folders}


def _upload(root: Storage, source: Path) -> str:
    """Under a name made from the content, so that a second submission sends nothing."""
    base, paths = (source, image_files(source)) if source.is_dir() else (source.parent, [source])
    named = {path.relative_to(base).as_posix(): path for path in paths}
    listing = ascii([(name, pretrained.digest(path)) for name, path in named.items()])
    target = root.child(f"{DATA_FOLDER}/{hashlib.sha256(listing.encode()).hexdigest()[:16]}")
    if missing := sorted(named.keys() - target.sizes().keys()):
        logger.info("Uploading %d files to %s", len(missing), target.uri)
        with ThreadPoolExecutor(8) as uploads:
            list(uploads.map(lambda name: target.write(name, named[name].read_bytes()), missing))
    return target.uri if source.is_dir() else f"{target.uri}/{source.name}"
