"""The settings of a study."""

import functools
import unicodedata
from typing import Any

from pydantic import Field, TypeAdapter, field_validator

from hpo.settings.resources import Resources
from hpo.settings.scheduler import Budget, Scheduler
from hpo.settings.section import Count, Positive, Settings
from hpo.settings.tracking import Tracking
from model import pretrained
from model.data.source import DataSource
from model.errors import InputError
from model.method import DEFAULT_METHOD, STUDY_FIELDS, Direction, Method
from model.method_import import known_method
from model.recognition.settings import Recognition
from search_spaces.fields import field_types, field_value, with_fields
from search_spaces.ranges import Range
from search_spaces.space import FIXED_FOR_A_STUDY, Space
from trainables.objectives import Objective

IF_PAIRED = "if_paired"
"""In a guess: true keeps it to paired data, and false to unpaired data."""


class StartFrom(Settings):
    study: str
    """An earlier study in the same storage."""
    top: Count = 3


class StudyConfig(Settings):
    """The fields can be read without the method's code. What gives a `Method` needs that code."""

    name: str = "study"
    """Default: the file's or the preset's name."""
    data: DataSource = DataSource()
    method: str = DEFAULT_METHOD
    """`he-cyclegan`, `pix2pix`, or your own as `package.module:Name`."""
    direction: Direction = "sketch-to-photo"
    """The direction that is scored."""
    init: str | None = None
    """An export whose generators every trial starts from."""
    trials: Count = 12
    """A total: raise it to extend the study."""
    epochs: Count = 500
    seed: int = Field(0, ge=0, lt=2**31)
    model: dict[str, Any] = {}
    """Fields that are the same in every searched trial."""
    space: dict[str, Range] = {}
    guesses: list[dict[str, Any]] = []
    """Promising settings, trained as typed and to the end, right after trial 0."""
    variants: dict[str, dict[str, Any]] = {}
    """Named configurations, each trained over `seeds` without pruning, in place of a search."""
    seeds: int = Field(3, ge=1, le=100)
    objective: Objective = "fid"
    fid_weights: str = pretrained.INCEPTION
    """A timm name, `tensorflow`, or a file."""
    recognition: Recognition | None = None
    """Also scores rank-1, -5 and -10. The identity loss and the objective rank1 switch it on."""
    score_every: Count = 1
    """Epochs between scores. Rungs and the last epoch always score."""
    checkpoint_minutes: Positive = 2
    """Time between a trial's checkpoints."""
    scheduler: Scheduler = Scheduler()
    budget: Budget = Budget()
    start_from: StartFrom | None = None
    keep: Count = 5
    """Completed trials whose weights are kept, besides trial 0."""
    resources: Resources = Resources()
    tracking: Tracking = Tracking()
    storage_patience: float = Field(1800, ge=0)
    """Seconds to wait out an S3 outage before stopping resumably."""

    @field_validator("name")
    @classmethod
    def _has_one_spelling(cls, name: str) -> str:
        return unicodedata.normalize("NFC", name)

    @field_validator("direction", mode="before")
    @classmethod
    def _takes_underscores(cls, written: Any) -> Any:
        return written.replace("_", "-") if isinstance(written, str) else written

    @field_validator("guesses")
    @classmethod
    def _conditions_are_switches(cls, guesses: list[dict[str, Any]]) -> list[dict[str, Any]]:
        switch = TypeAdapter(bool).validate_python
        return [g | {IF_PAIRED: switch(g[IF_PAIRED])} if IF_PAIRED in g else g for g in guesses]

    @field_validator("data", mode="before")
    @classmethod
    def _text_means_path(cls, written: Any) -> Any:
        return {"path": written} if isinstance(written, str) else written

    def check_against_method(self) -> None:
        for name in STUDY_FIELDS:
            if name in self.model:
                raise InputError(f"model.{name}: write {name} at the top level, outside model")
        if both := sorted(self.model.keys() & self.space.keys()):
            raise InputError(f"space.{both[0]} is also fixed under model; remove one of the two")
        if self.variants and self.space:
            raise InputError("variants replace the search; remove them or space")
        self.search_space(paired=True)
        self.variant_configs()
        self.guess_configs(paired=True)

    @functools.cached_property
    def base(self) -> Method:
        return self._base_of(known_method(self.method), self.model)

    @functools.cached_property
    def recognition_in_use(self) -> Recognition | None:
        models = [
            self.base,
            *self.variant_configs().values(),
            *self.guess_configs(paired=True),
            *self.guess_configs(paired=False),
            *self.search_space(paired=True).extremes(),
        ]
        is_needed = self.objective == "rank1" or any(model.uses_recognisers for model in models)
        return self.recognition or (Recognition() if is_needed else None)

    def search_space(self, paired: bool) -> Space:
        return Space(self.space, self.base, paired)

    def guess_configs(self, paired: bool) -> list[Method]:
        """As typed. Only a field whose range is `if_paired` is left out on unpaired data."""
        left_out = {name for name, span in self.space.items() if span.if_paired and not paired}
        configs = []
        for index, guess in enumerate(self.guesses):
            fields = _without(guess, {*left_out, IF_PAIRED})
            config = self._changed(self.base, fields, f"guesses.{index}")
            if guess.get(IF_PAIRED, paired) == paired:
                configs.append(config)
        return configs

    def variant_configs(self) -> dict[str, Method]:
        """A variant of another method takes those fields of `model` that its method has."""
        configs = {}
        for name, fields in self.variants.items():
            base, method = self.base, known_method(fields.get("method", self.method))
            if method is not type(base):
                foreign = self.model.keys() - field_types(method).keys()
                base = self._base_of(method, _without(self.model, foreign))
            configs[name] = self._changed(base, _without(fields, {"method"}), f"variants.{name}")
        return configs

    def _base_of(self, method: type[Method], fields: dict[str, Any]) -> Method:
        study_wide = {name: getattr(self, name) for name in STUDY_FIELDS}
        return with_fields(method, study_wide | fields, "model")

    @staticmethod
    def _changed(base: Method, fields: dict[str, Any], where: str) -> Method:
        if fixed := [name for name in FIXED_FOR_A_STUDY if name in fields]:
            value = field_value(type(base), fixed[0], fields[fixed[0]], f"{where}.{fixed[0]}")
            if value != getattr(base, fixed[0]):
                raise InputError(f"{where}.{fixed[0]}: it must be the same in all trials")
        return with_fields(base, fields, where)

    @property
    def rungs(self) -> list[int]:
        return self.scheduler.rungs(self.epochs)

    @property
    def scored_epochs(self) -> frozenset[int]:
        regular = range(self.score_every, self.epochs, self.score_every)
        return frozenset([*regular, *self.rungs, self.epochs])

    def as_written(self) -> dict[str, Any]:
        """In full, so that a later release's defaults do not change it."""
        space = {k: v.model_dump(mode="json", exclude_defaults=True) for k, v in self.space.items()}
        filled = {"recognition": self.recognition_in_use, "scheduler": self._full_scheduler}
        full = self.model_copy(update=filled)
        return full.model_dump(mode="json", exclude={"space"}) | {"space": space}

    def comparability(self) -> dict[str, Any]:
        """The settings that cannot change once a study has scores."""
        fields = self.base.as_dict()
        return {
            **{name: fields[name] for name in ("method", *self.base.scale_fields)},
            "objective": self.objective,
            "score_every": self.score_every,
            **{f"scheduler.{name}": value for name, value in self._full_scheduler},
        }

    @property
    def _full_scheduler(self) -> Scheduler:
        first_rung = self.scheduler.first_rung_of(self.epochs)
        return self.scheduler.model_copy(update={"first_rung": first_rung})


def _without(fields: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
