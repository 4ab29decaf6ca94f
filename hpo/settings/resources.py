"""What a trial gets of the cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from hpo.settings.section import Count, Positive, Settings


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
