"""The settings of a study."""

import dataclasses
import functools
import unicodedata
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from infra.errors import holds_login
from model import pretrained
from model.config import SCALE_FIELDS, ModelConfig
from model.data.source import DataSource
from model.errors import InputError
from model.recognition.settings import Recognition
from search_spaces.ranges import Range
from search_spaces.space import Space, field_value, with_fields
from trainables.messages import Objective

MOST_TRIALS = 100_000
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=MOST_TRIALS)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, protected_namespaces=()
    )


class Scheduler(Settings):
    kind: Literal["promotion", "asha", "none"] = "promotion"
    """`promotion` pauses trials at rungs and resumes the best; `asha` stops the rest for good."""
    first_rung: Count = 1
    """The first epoch at which trials are compared."""
    reduction: int = Field(default=4, ge=2)
    """One trial in this many passes a rung, and each rung lies this many times further on."""
    patience: float = Field(default=0.2, gt=0, le=1)
    """With `promotion`, a trial ends after this share of the epochs without a better score."""

    def rungs(self, epochs: int) -> list[int]:
        rungs, rung = [], self.first_rung
        while rung < epochs and self.kind != "none":
            rungs.append(rung)
            rung *= self.reduction
        return rungs


class Resources(Settings):
    cpus: Positive = 1
    """Cores a trial, which is also its number of threads."""
    gpus: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = "auto"
    """GPUs a trial, up to 1. `auto` uses GPUs where there are any, packed by measured memory."""
    parallel: Count | None = None
    """The most trials at once. Default: all that fit."""

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    @field_validator("gpus", mode="before")
    @classmethod
    def _one_card_at_most(cls, value: Any) -> Any:
        if value != "auto" and not 0 <= float(str(value)) <= 1:
            raise ValueError(f"a trial uses 0 to 1 GPU, not {value}; more GPUs run more trials")
        return value


class Budget(Settings):
    """Both add up over resumptions."""

    minutes: Positive | None = None
    gpu_hours: Positive | None = None


class StartFrom(Settings):
    study: str
    """An earlier study in the same storage."""
    top: Count = 3


class Tracking(Settings):
    uri: str | None = None
    """An MLflow server. MLFLOW_TRACKING_URI overrides it. Default: SQLite beside the studies."""
    log_model: bool = True
    """Log the winner as an MLflow model."""

    @field_validator("uri")
    @classmethod
    def _has_no_password(cls, uri: str | None) -> str | None:
        if uri and holds_login(uri):
            raise ValueError("it holds a login, which would be stored; use MLFLOW_TRACKING_URI")
        return uri


class StudyConfig(Settings):
    name: str = "study"
    """Default: the file's or the preset's name."""
    data: DataSource = DataSource()
    trials: Count = 12
    """A total: raise it to extend the study."""
    epochs: Count = 500
    seed: int = Field(0, ge=0, lt=2**31)
    model: dict[str, Any] = {}
    """Fields that are the same in every searched trial."""
    space: dict[str, Range] = {}
    guesses: list[dict[str, Any]] = []
    """Promising points of the space, trained to the end right after trial 0."""
    variants: dict[str, dict[str, Any]] = {}
    """Named configurations, each trained over `seeds` without pruning, in place of a search."""
    seeds: int = Field(3, ge=1, le=100)
    objective: Objective = "fid"
    fid_weights: str = pretrained.INCEPTION
    """A timm name, `tensorflow`, or a file."""
    recognition: Recognition | None = None
    """Also scores rank-1, -5 and -10. The identity loss and the objective rank1 switch it on."""
    score_every: Count = 1
    """Epochs between scores, which are also checkpoints. Rungs and the last epoch always score."""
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

    @field_validator("data", mode="before")
    @classmethod
    def _text_means_path(cls, written: Any) -> Any:
        return {"path": written} if isinstance(written, str) else written

    @model_validator(mode="after")
    def _is_consistent(self) -> "StudyConfig":
        for name in "epochs", "seed":
            if name in self.model:
                raise InputError(f"model.{name}: write {name} at the top level, outside model")
        if both := sorted(self.model.keys() & self.space.keys()):
            raise InputError(f"space.{both[0]} is also fixed under model; remove one of the two")
        if self.variants and self.space:
            raise InputError("variants replace the search; remove them or space")
        self.search_space(paired=True)
        self.variant_configs()
        self.guessed_fields()
        return self

    @functools.cached_property
    def base(self) -> ModelConfig:
        study_wide = {"epochs": self.epochs, "seed": self.seed, "mswed_depth": None}
        return with_fields(ModelConfig(), study_wide | self.model, "model")

    @functools.cached_property
    def recognition_in_use(self) -> Recognition | None:
        models = self.base, *self.variant_configs().values()
        has_loss = "identity_weight" in self.space or any(m.identity_weight for m in models)
        return self.recognition or (
            Recognition() if has_loss or self.objective == "rank1" else None
        )

    def search_space(self, paired: bool) -> Space:
        return Space(self.space, self.base, paired)

    def guessed_fields(self) -> list[dict[str, Any]]:
        return [
            {
                name: field_value(name, value, f"guesses.{index}.{name}")
                for name, value in guess.items()
            }
            for index, guess in enumerate(self.guesses)
        ]

    def variant_configs(self) -> dict[str, ModelConfig]:
        for name, fields in self.variants.items():
            if fixed := sorted(fields.keys() & {"image_size", "epochs", "seed"}):
                raise InputError(f"variants.{name}.{fixed[0]}: it must be the same in all variants")
        return {
            name: with_fields(self.base, fields, f"variants.{name}")
            for name, fields in self.variants.items()
        }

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
        full = self.model_copy(update={"recognition": self.recognition_in_use})
        return full.model_dump(mode="json", exclude={"space"}) | {"space": space}

    def comparability(self) -> dict[str, Any]:
        """The settings that cannot change once a study has scores."""
        fields = dataclasses.asdict(self.base)
        return {
            **{name: fields[name] for name in SCALE_FIELDS},
            "objective": self.objective,
            "score_every": self.score_every,
            **{f"scheduler.{name}": value for name, value in self.scheduler},
        }
