"""Copies what a study reads from this machine into its storage, where a cluster can."""

import hashlib
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hpo.record.pretrained_store import provide_weights
from hpo.settings.study_config import StudyConfig
from hpo.settings.study_file import changed, is_below_data_path
from hpo.workflows import networks
from hpo.workflows.checks import Checked
from infra.storage import Storage, is_s3
from model import pretrained
from model.data.inventory import data_files
from model.data.source import DEMO
from model.inference.exports import SCORES_FILE, WEIGHTS_FILE

logger = logging.getLogger(__name__)

DATA_FOLDER = "_data"


def upload_inputs(root: Storage, checked: Checked) -> StudyConfig:
    """Returns the settings that point at the copies."""
    config = checked.config
    root.check()  # Before a long upload.
    changes = _upload_data(root, config)
    if config.data.pairs and not is_s3(config.data.pairs):
        changes["data.pairs"] = _upload(root, Path(config.data.pairs))
    needed = networks.weights_needed(config, checked.plan.models())
    keys = {name: provide_weights(root, name) for name in needed}
    for setting, name in networks.weights_from_files(config).items():
        changes[setting] = f"{root.uri}/{keys[name]}"
    if config.init and not is_s3(config.init):
        export = Path(config.init)
        files = [path for name in (WEIGHTS_FILE, SCORES_FILE) if (path := export / name).exists()]
        changes["init"] = _upload_files(root, export, files)
    return changed(config, changes)


def _upload_data(root: Storage, config: StudyConfig) -> dict[str, Any]:
    source = config.data
    if source.path is None or source.path == DEMO or is_s3(source.path):
        return {}
    if not source.folders or Path(source.path).is_file():
        return {"data.path": _upload(root, Path(source.path))}
    named = [folder for split in source.folders.values() for folder in split.values()]
    if all(is_below_data_path(folder) and ".." not in Path(folder).parts for folder in named):
        # They keep their names, which a list of pairs and the export's settings refer to.
        files = {file for folder in named for file in data_files(Path(source.path, folder))}
        return {"data.path": _upload_files(root, Path(source.path), sorted(files))}
    folders = {
        split: {
            domain: folder
            if is_s3(folder)
            else _upload(root, source.path / Path(folder).expanduser())
            for domain, folder in both.items()
        }
        for split, both in source.folders.items()
    }
    return {"data.path": None, "data.folders": folders}


def _upload(root: Storage, source: Path) -> str:
    if source.is_dir():
        return _upload_files(root, source, data_files(source))
    return f"{_upload_files(root, source.parent, [source])}/{source.name}"


def _upload_files(root: Storage, base: Path, paths: list[Path]) -> str:
    """Under a name made from the content, so that a second submission sends nothing."""
    named = {path.relative_to(base).as_posix(): path for path in paths}
    listing = ascii([(name, pretrained.digest(path)) for name, path in named.items()])
    target = root.child(f"{DATA_FOLDER}/{hashlib.sha256(listing.encode()).hexdigest()[:16]}")
    with ThreadPoolExecutor(8) as requests:
        held = requests.map(target.holds, named, named.values())
        if missing := [name for name, is_held in zip(named, held, strict=True) if not is_held]:
            logger.info("Uploading %d files to %s", len(missing), target.uri)
            list(requests.map(lambda name: target.write_file(name, named[name]), missing))
    return target.uri
