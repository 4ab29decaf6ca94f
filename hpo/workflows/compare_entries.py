"""What `hpo compare` scores: exports, studies' trials, and folders of generated images."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from hpo.record.study import Study, open_study
from hpo.record.trial import BASELINE, Trial, ranked
from hpo.results.trained import stored_weights
from infra.storage import JOURNAL, is_s3
from model.errors import InputError
from model.inference.exports import WEIGHTS_FILE, open_export
from model.inference.weights_file import read_generators
from model.method import Direction
from model.size import Size


@dataclass(frozen=True)
class ModelEntry:
    source: str
    """In words, and without a path of this machine."""
    seeds: list[nn.ModuleDict]
    """The generators of each training."""
    image_size: Size
    direction: Direction
    data: dict[str, Any]
    """The description of what it was trained on."""


@dataclass(frozen=True)
class FolderEntry:
    folder: Path
    files: list[Path] = field(default_factory=list)
    """One for each test input, once they are matched."""
    source: str = "a folder of images"


Entry = ModelEntry | FolderEntry


def open_entry(written: str, storage: str | Path, device: torch.device) -> Entry:
    """A path that exists comes before a study of that name."""
    path = Path(written).expanduser()
    if (path / WEIGHTS_FILE).is_file():
        export = open_export(path, device)
        data = export.scores.get("data", {})
        return ModelEntry(
            "an export", [export.generators], export.image_size, export.direction, data
        )
    if written and path.is_dir() and not (path / JOURNAL).exists():
        return FolderEntry(path)
    place, _, choice = (written, "", "") if path.is_dir() else written.partition("#")
    study = _study_at(place, storage)
    trials, seeds = _chosen(study, choice), []
    for trial in trials:
        with study.root.borrowed(stored_weights(study, trial)) as weights:
            generators, config = read_generators(weights, device)
        seeds.append(generators)
    numbers = ", ".join(str(trial.number) for trial in trials)
    which = f"trial{'s' * (len(trials) > 1)} {numbers}"
    if numbers == "0" and not study.config.variants:
        which = f"the {BASELINE}"
    source = f"{which} of the study {study.name}"
    return ModelEntry(source, seeds, config.image_size, config.direction, study.origin["data"])


def _study_at(place: str, storage: str | Path) -> Study:
    if is_s3(place):
        root, _, name = place.rstrip("/").rpartition("/")
        return open_study(name, root)
    if (Path(place).expanduser() / JOURNAL).exists():
        folder = Path(place).expanduser().resolve()
        return open_study(folder.name, folder.parent)
    if not place or Path(place).name != place or Path(place).exists():
        raise InputError(f"{place!r} is no export, study or folder of images")
    try:
        return open_study(place, storage)
    except InputError as error:
        raise InputError(f"there is no folder {place}, and {error}") from None


def _chosen(study: Study, choice: str) -> list[Trial]:
    if choice in study.config.variants:
        trials = [trial for trial in ranked(study.trials) if trial.label == choice]
    elif choice == BASELINE and not study.config.variants:
        trials = study.trials[:1]
    elif choice.isdecimal() and int(choice) < len(study.trials):
        trials = [study.trials[int(choice)]]
    elif choice:
        names = ", ".join(study.config.variants or [BASELINE])
        raise InputError(
            f"{study.name} has no #{choice}; it has the trials 0 to {len(study.trials) - 1} "
            f"and {names}"
        )
    else:
        trials = [study.best] if study.best else []
    if not trials:
        raise InputError(f"{study.name} has no completed {choice or 'trial'} yet")
    return sorted(trials, key=lambda trial: trial.number)
