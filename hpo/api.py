"""The Python API.

Bad input raises `InputError`, and a broken cluster or storage `InfraError`, each with the message
that the command line would print. Progress goes to the logger `hpo` at level INFO.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpo.record import study as stored
from hpo.record.study import DEFAULT_STORAGE, Study
from infra.environment import libraries_configured
from model.he_cyclegan.method import HECycleGAN as HECycleGAN
from model.method import Method as Method
from model.method_import import import_method
from model.pix2pix.method import Pix2Pix as Pix2Pix

if TYPE_CHECKING:
    from ray.tune import Trainable

    from model.inference.translator import Translator
    from model.recognition.gallery import Matches


@libraries_configured()
def run(
    study: str | Path,
    *,
    data: str | Path | None = None,
    name: str | None = None,
    storage: str | Path = DEFAULT_STORAGE,
    settings: Mapping[str, Any] | None = None,
) -> Study:
    """Starts, resumes or extends a study, and returns when it has ended.

    Everything that can be checked without a cluster is checked before anything is written. After
    any error or interruption, the same call goes on from where the study stopped.

    Example:
        >>> study = hpo.run("quick", data="demo", settings={"trials": 6})
        >>> study.best.params, study.best.score("fid")

    Args:
        study: A preset's name, or the path of a YAML file.
        data: A folder, an archive, an s3:// prefix, or "demo". It replaces the file's own.
        name: Default: the name of the preset or file.
        storage: A folder or an s3:// prefix, which holds a folder for each study.
        settings: Changes to the study, with the dotted keys of `--set`.

    Returns:
        The study, whose `best` is a completed trial.

    Raises:
        InputError: The settings or data are wrong, or would make the scores incomparable.
        InfraError: No trial completed, another driver has the study, or the cluster or the
            storage failed.
    """
    from hpo.workflows.presets import config_to_run
    from hpo.workflows.run import run_study

    return run_study(config_to_run(study, settings, data, name, storage), storage)


def open_study(name: str, storage: str | Path = DEFAULT_STORAGE) -> Study:
    """Reads a study as it is now, also while it runs. Nothing is written, and no code imported.

    Example:
        >>> study = hpo.open_study("quick")
        >>> [(trial.number, trial.state, trial.score("fid")) for trial in study.trials]

    Raises:
        InputError: There is no such study, or its ledger is damaged.
    """
    return stored.open_study(name, storage)


@libraries_configured()
def confirm(
    name: str,
    *,
    storage: str | Path = DEFAULT_STORAGE,
    seeds: int = 3,
    finalists: int = 3,
    settings: Mapping[str, Any] | None = None,
    method: str | None = None,
) -> dict[str, Any]:
    """Retrains the finalists and the baseline, picks a winner, and scores both on the test set.

    The winner is picked on validation scores alone, and becomes the study's `best`. A call that
    was interrupted resumes.

    Example:
        >>> verdict = hpo.confirm("quick", seeds=2)
        >>> verdict["winner"]["fid"], verdict["baseline"]["fid"], verdict["sentence"]

    Args:
        name: The study's name.
        storage: Where the study is.
        seeds: How often each is retrained, on seeds that the search did not use. At least 2.
        finalists: How many of the best completed trials are retrained.
        settings: Changes to `resources` and `tracking`, with the dotted keys of `--set`.
        method: "package.module:Name", which is needed if the study trained your own method.

    Returns:
        What `hpo confirm --json` prints.

    Raises:
        InputError: The study has no test set or no completed trial, or compares variants.
    """
    from hpo.workflows.confirm import confirm_study

    _import(method)
    return confirm_study(name, storage, seeds, finalists, settings or {})


@libraries_configured()
def export(
    study: Study,
    to: str | Path,
    *,
    trial: int | None = None,
    force: bool = False,
    method: str | None = None,
) -> int:
    """Writes a trial as a folder that works without the study. It appears whole or not at all.

    Example:
        >>> hpo.export(hpo.open_study("quick"), "export")

    Args:
        study: From `run` or `open_study`.
        to: A new or empty folder, or an earlier export of this study.
        trial: Default: the study's `best`.
        force: Also replace another study's export. A folder with other files is never replaced.
        method: "package.module:Name", for a trial of your own method that is neither the winner
            nor the baseline.

    Returns:
        The number of the trial that was exported.

    Raises:
        InputError: The trial's weights were not kept, or `to` may not be replaced.
    """
    from hpo.results.export import export_trial

    _import(method)
    return export_trial(study, to, trial, force).number


@libraries_configured()
def load_export(folder: str | Path, *, align: bool | None = None) -> "Translator":
    """Loads an export for translating, on a GPU if there is one. It runs no code from the folder.

    Example:
        >>> translator = hpo.load_export("export")
        >>> photo = translator.translate(PIL.Image.open("sketch.png"))
        >>> written, problems = translator.translate_files("sketches", "translated")

    Args:
        folder: From `export` or `hpo train`.
        align: Whether each face is found and cropped first. Default: as in the training.

    Raises:
        InputError: The folder is no export, or is damaged.
    """
    from model.inference.translator import Translator

    return Translator(folder, align)


@libraries_configured()
def match(
    export: str | Path,
    sketches: str | Path,
    gallery: str | Path,
    *,
    top: int | None = None,
    align: bool | None = None,
) -> "Matches":
    """Ranks a gallery's photos for each sketch. A match is a measurement, and identifies nobody.

    Example:
        >>> hpo.match("export", "sketches", "photos", top=5).ranked["sketch.png"]

    Args:
        export: From `export` or `hpo train`.
        sketches: An image or a folder.
        gallery: A folder of photos.
        top: How many photos are listed for each sketch. Default: all.
        align: As for `load_export`.

    Returns:
        The rankings, the rank scores where names say who is who, and a message for each file
        that could not be used.
    """
    from model.recognition.gallery import match_files

    folders = Path(sketches).expanduser(), Path(gallery).expanduser()
    return match_files(load_export(export, align=align), *folders, top)


@libraries_configured()
def compare(
    entries: Mapping[str, str | Path], data: str | Path, to: str | Path, **options: Any
) -> dict[str, Any]:
    """Scores several models on one test set, and writes a paper's table and figure.

    Example:
        >>> entries = {"Ours": "export", "Theirs": "their-photos"}
        >>> hpo.compare(entries, "faces", "comparison", size=64)["rows"][0]["fid"]

    Args:
        entries: Each row's name, with an export, a study or a folder of generated images. The
            other rows are tested against the first.
        data: The data set whose test split is scored.
        to: A folder for the table, the per-image scores and the figure.
        options: Those of `hpo compare`: `storage`, `size`, `direction`, `faces`, `fid_weights`,
            `align`, `allow_seen` and `force`.

    Returns:
        What `hpo compare --json` prints.

    Raises:
        InputError: An entry cannot be read, or its model has seen people of the test set.
    """
    from hpo.workflows import compare as comparing

    return comparing.compare(entries, data, to, **options)


@libraries_configured()
def trainable(
    study: str | Path,
    *,
    data: str | Path | None = None,
    storage: str | Path = DEFAULT_STORAGE,
    settings: Mapping[str, Any] | None = None,
) -> "type[Trainable]":
    """Makes a Trainable for your own `tune.Tuner`, which trains as a study's trials do.

    Its config is the method's fields, laid over the study's `model`. Each result holds `fid`,
    `epoch` and the losses as numbers, and it saves and restores Tune's checkpoints. The study's
    search, scheduler and MLflow settings play no part.

    Example:
        >>> trainable = hpo.trainable("quick", data="demo")
        >>> space = {"generator_lr": tune.loguniform(1e-4, 1e-2)}
        >>> tune.Tuner(trainable, param_space=space).fit().get_best_result("fid", "min")

    Args:
        study: A preset's name, or the path of a YAML file.
        data: As for `run`.
        storage: Where the prepared images and pretrained weights are put. Every node must see it.
        settings: As for `run`.

    Raises:
        InputError: The settings or data are wrong.
    """
    from hpo.settings.study_file import load_config
    from hpo.workflows.trainable import trainable_for

    return trainable_for(load_config(study, settings, data), storage)


def _import(method: str | None) -> None:
    if method:
        import_method(method, [Path.cwd()])
