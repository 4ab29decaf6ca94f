"""A study that began from an earlier release's preset goes on with that preset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.record.study import check_name, open_root, read_ledger
from hpo.settings.study_config import StudyConfig
from hpo.settings.study_file import load_config
from search_spaces import FORMAT_1_PRESETS


def config_to_run(
    study: str | Path,
    changes: Mapping[str, Any] | None,
    data: str | Path | None,
    name: str | None,
    storage: str | Path,
) -> StudyConfig:
    config = load_config(study, changes, data, name)
    if str(study) not in FORMAT_1_PRESETS:
        return config
    ledger = read_ledger(open_root(storage), check_name(config.name))
    if ledger.begun and "method" not in ledger.notes["origin"]["fixed"]:  # As in format 1 alone.
        return load_config(study, changes, data, name, presets=FORMAT_1_PRESETS)
    return config
