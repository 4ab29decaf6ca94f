"""The Python API. Errors are InputError and InfraError, with the command line's messages."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpo.record.study import DEFAULT_STORAGE, Study
from hpo.record.study import open_study as open_study
from infra.environment import configure_libraries

if TYPE_CHECKING:
    from model.inference.translator import Translator
    from model.recognition.gallery import Matches


def run(
    study: str | Path,
    *,
    data: str | Path | None = None,
    name: str | None = None,
    storage: str | Path = DEFAULT_STORAGE,
    settings: Mapping[str, Any] | None = None,
) -> Study:
    """Starts, resumes or extends a study. `settings` has the keys of `--set`."""
    configure_libraries()
    from hpo.settings.study_file import load_config
    from hpo.workflows.run import run_study

    return run_study(load_config(study, settings, data, name), storage)


def confirm(
    name: str,
    *,
    storage: str | Path = DEFAULT_STORAGE,
    seeds: int = 3,
    finalists: int = 3,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns what `hpo confirm --json` prints."""
    configure_libraries()
    from hpo.workflows.confirm import confirm_study

    return confirm_study(name, storage, seeds, finalists, settings or {})


def export(study: Study, to: str | Path, *, trial: int | None = None, force: bool = False) -> int:
    """Returns the number of the trial that it exported."""
    configure_libraries()
    from hpo.results.export import export_trial

    return export_trial(study, to, trial, force).number


def load_export(folder: str | Path, *, align: bool | None = None) -> "Translator":
    from model.inference.translator import Translator

    return Translator(folder, align)


def match(
    export: str | Path,
    sketches: str | Path,
    gallery: str | Path,
    *,
    top: int | None = None,
    align: bool | None = None,
) -> "Matches":
    configure_libraries()
    from model.recognition.gallery import match_files

    folders = Path(sketches).expanduser(), Path(gallery).expanduser()
    return match_files(load_export(export, align=align), *folders, top)
