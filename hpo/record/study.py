"""A stored study: its folder and its ledger."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hpo.record.damage import damaged_study
from hpo.record.ledger import Ledger
from hpo.record.ledger_copy import LedgerCopy
from hpo.record.ledger_file import checked_ledger, left_by_drivers
from hpo.record.stored_scores import as_shown, of_one_protocol
from hpo.record.trial import Trial, ranked, ranked_variants
from hpo.settings.study_config import StudyConfig
from infra.environment import is_ray_job
from infra.errors import JournalDamaged, holds_login, redact
from infra.storage import Storage, open_storage
from model.errors import InputError
from trainables import files

DEFAULT_STORAGE = "./studies"
MLFLOW_LINKS = "mlflow.json"

_NAME = re.compile(r"[^\W_][\w .,()+-]{0,99}(?<![ .])")


class NoStudy(InputError):
    """Nothing has been recorded under this name, or not yet."""


def check_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)  # macOS spells accents in two characters.
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a study's folder; give a --name of up to 100 letters, digits, "
            "spaces and . , _ + - ( ), starting with a letter or digit"
        )
    return name


def open_root(storage: str | Path, patience_seconds: float = 0) -> Storage:
    location = str(storage)
    if is_ray_job() and "://" not in location:  # A job's own folder is deleted when it ends.
        location = str(Path.home() / Path(location).expanduser())
    return open_storage(location, patience_seconds)


class Study:
    def __init__(self, root: Storage, name: str, ledger: Ledger, live: bool) -> None:
        self.root, self.name, self.ledger, self.live = root, name, ledger, live
        self.storage = root.child(name)

    @property
    def trials(self) -> list[Trial]:
        """With no driver, what was running is paused."""
        return [
            dataclasses.replace(trial, state="paused", reason="interrupted")
            if trial.state == "running" and not self.live
            else trial
            for trial in list(self.ledger.trials)
        ]

    @property
    def origin(self) -> dict[str, Any]:
        return self.ledger.notes["origin"]

    @functools.cached_property
    def config(self) -> StudyConfig:
        settings = self.ledger.notes["settings"]
        if holds_login(uri := settings.get("tracking", {}).get("uri") or ""):  # From 0.2.0.
            settings = settings | {"tracking": settings["tracking"] | {"uri": redact(uri)}}
        return StudyConfig.model_validate(settings)

    @property
    def verdict(self) -> dict[str, Any] | None:
        """What `confirm` found, unless trials have completed since."""
        verdict = self.ledger.notes.get("verdict")
        is_current = verdict and verdict["completed"] == len(ranked(self.ledger.trials))
        return as_shown(verdict) if verdict and is_current else None

    @property
    def best(self) -> Trial | None:
        if self.verdict:
            return self.ledger.trials[self.verdict["winner"]["trial"]]
        if self.ledger.has_variants:  # The best seed of the best variant.
            return next((seeds[0] for seeds in ranked_variants(self.ledger.trials)), None)
        return next(iter(ranked(self.ledger.trials)), None)

    @property
    def has_test_set(self) -> bool:
        counts = self.origin["data"]["splits"]["test"]
        return min(counts["sketches"], counts["photos"]) >= 2

    @property
    def test_scores(self) -> dict[int, dict[str, Any]]:
        notes = self.ledger.notes.items()
        return of_one_protocol(
            {int(key.removeprefix("test ")): note for key, note in notes if key.startswith("test ")}
        )

    @property
    def outcome(self) -> str:
        """Changes whenever the published results would."""
        progress = [(trial.state, len(trial.epochs)) for trial in self.ledger.trials]
        # As stored, and with nothing added for 0.2.0's scores, so that its studies stay published.
        tests = self.test_scores
        summary = [progress, self.verdict and self.ledger.notes["verdict"], sorted(tests)]
        summary += sorted(
            [number, scores["protocol"], scores["weights_sha256"]]
            for number, scores in tests.items()
            if "protocol" in scores
        )
        return hashlib.sha256(json.dumps(summary).encode()).hexdigest()[:16]

    @property
    def is_published(self) -> bool:
        return self.ledger.notes.get("published") == self.outcome

    def curves(self) -> list[dict[str, Any]]:
        """One row for each epoch of each trial, with its scores and losses, as pandas takes it."""
        return [
            {"trial": trial.number, "label": trial.label, "epoch": epoch.number, **epoch.scores}
            | {f"loss/{name}": value for name, value in epoch.losses.items()}
            | {"seconds": epoch.seconds.get("total")}
            for trial in self.trials
            for epoch in trial.epochs
        ]

    def mlflow_links(self) -> dict[str, Any]:
        try:
            return json.loads(self.storage.read(MLFLOW_LINKS))
        except FileNotFoundError, ValueError:  # The next sync writes it again.
            return {}

    def weights_key(self, trial: Trial) -> str | None:
        """Under the root."""
        if trial.best_epoch is None:
            return None
        name = files.weights(trial.best_epoch.number)
        return f"{self.name}/{files.trial_folder(trial.number)}/{name}"


def read_ledger(root: Storage, name: str) -> Ledger:
    """Raises DamagedStudy. Where there is no study, the ledger is empty."""
    traces = left_by_drivers(root.child(name))  # First, since a live driver goes on writing.
    with _as_damaged_study(root, name):
        return checked_ledger(root, name, traces, root.child(name).read_journal())


@contextlib.contextmanager
def _as_damaged_study(root: Storage, name: str) -> Iterator[None]:
    try:
        yield
    except JournalDamaged as error:
        raise damaged_study(root.uri, name, str(error)) from None


def open_study(name: str, storage: str | Path = DEFAULT_STORAGE) -> Study:
    """For reading, also while it runs. Raises NoStudy or DamagedStudy, both InputErrors."""
    root, name = open_root(storage), check_name(name)
    folder = root.child(name)
    ledger = read_ledger(root, name)
    if "settings" not in ledger.notes:
        raise no_study(root, name)
    return Study(root, name, ledger, folder.is_claimed())


def no_study(root: Storage, name: str) -> NoStudy:
    names = [child for child in root.children() if _NAME.fullmatch(child)]
    if root.child(name).is_claimed():
        return NoStudy(f"the study {name} is starting and has no trials yet; try again in a moment")
    if name in names:
        return NoStudy(f"the study {name} in {root.uri} has not begun; `hpo run` starts it")
    others = f"; it has {', '.join(names)[:200]}" if names else ""
    return NoStudy(f"there is no study {name} in {root.uri}{others}")


@contextlib.contextmanager
def claimed(root: Storage, name: str) -> Iterator[Study]:
    folder = root.child(name)
    with _as_damaged_study(root, name), folder.claim_journal() as journal:

        def append(lines: bytes) -> None:
            journal.append(lines)
            copy.append(lines)

        ledger = checked_ledger(root, name, left_by_drivers(folder), journal.content, append)
        copy, study = LedgerCopy(folder, journal.content), Study(root, name, ledger, live=True)
        try:
            yield study
        finally:
            study.live = False
            copy.close()
