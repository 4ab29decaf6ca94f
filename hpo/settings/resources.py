"""What a trial gets of the cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from hpo.settings.section import Count, Positive, Settings


class Resources(Settings):
    cpus: Positive = 1
    """Cores a trial, which is also its number of threads."""
    gpus: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = "auto"
    """GPUs a trial, up to 1. `auto` is 1 where Ray has or can add a GPU, and otherwise 0."""
    parallel: Count | None = None
    """The most trials at once. Default: all that fit, also on nodes that can be added."""
    wait_minutes: Positive = 30
    """How long nothing may run for want of a node, before the study stops resumably."""

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    @field_validator("gpus", mode="before")
    @classmethod
    def _one_card_at_most(cls, value: Any) -> Any:
        if value != "auto" and not 0 <= float(str(value)) <= 1:
            raise ValueError(f"a trial uses 0 to 1 GPU, not {value}; more GPUs run more trials")
        return value
