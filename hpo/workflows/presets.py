"""A study that began from an earlier release's preset goes on with that preset."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.record.study import check_name, open_root, read_ledger
from hpo.settings.study_config import StudyConfig
from hpo.settings.study_file import load_config
from model.errors import InputError
from search_spaces import FORMAT_1_PRESETS, PRESETS, RELEASE_0_3_PRESETS


def config_to_run(
    study: str | Path,
    changes: Mapping[str, Any] | None,
    data: str | Path | None,
    name: str | None,
    storage: str | Path,
) -> StudyConfig:
    config = load_config(study, changes, data, name)
    if str(study) not in PRESETS:
        return config
    ledger = read_ledger(open_root(storage), check_name(config.name))
    if not ledger.begun:
        return config
    fixed = ledger.notes["origin"]["fixed"]
    if "method" not in fixed:  # As in format 1 alone.
        return load_config(study, changes, data, name, presets=FORMAT_1_PRESETS)

    def gaps(candidate: StudyConfig) -> int:
        return sum(value != fixed.get(key) for key, value in candidate.comparability().items())

    # The nearer of the two, so that a refusal names only what the user changed.
    with contextlib.suppress(InputError):
        earlier = load_config(study, changes, data, name, presets=RELEASE_0_3_PRESETS)
        return min(config, earlier, key=gaps)
    return config
