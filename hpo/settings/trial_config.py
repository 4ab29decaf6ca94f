"""One trial's configuration, from fields that a user gives outside the study file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hpo.settings.study_config import StudyConfig
from model.errors import InputError
from model.method import Method
from search_spaces.fields import field_value, with_fields
from search_spaces.space import FIXED_FOR_A_STUDY


@dataclass(frozen=True)
class TrialConfigs:
    base: Method
    paired: bool
    has_recognition: bool
    where: str
    """Names the fields' source in errors."""

    @classmethod
    def of(cls, study: StudyConfig, origin: dict[str, Any], where: str) -> TrialConfigs:
        return cls(study.base, is_fully_paired(origin), bool(study.recognition_in_use), where)

    def __call__(self, fields: Mapping[str, Any]) -> Method:
        """Refuses what could not be trained, or not be compared with the study's other trials."""
        for name in sorted(fields.keys() & set(FIXED_FOR_A_STUDY)):
            where = f"{self.where}.{name}"
            if field_value(type(self.base), name, fields[name], where) != getattr(self.base, name):
                raise InputError(f"{where}: it must be the same in all trials of a study")
        config = with_fields(self.base, fields, self.where)
        if config.paired_losses and not self.paired:
            raise InputError(f"{config.paired_losses[0]} needs training images that are all paired")
        if config.uses_recognisers and not self.has_recognition:
            raise InputError("these fields train with a recogniser; the study has no `recognition`")
        return config


def is_fully_paired(origin: dict[str, Any]) -> bool:
    train = origin["data"]["splits"]["train"]
    return bool(train["pairs"] == train["sketches"] == train["photos"])
