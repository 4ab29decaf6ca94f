"""How a study file writes the range of one field."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator


class Bounds(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    low: float = float("-inf")
    high: float = float("inf")


Condition = dict[str, Bounds | list[Any] | bool | float | str]


class Range(BaseModel):
    """Either `choices` (or just a list), or `low` and `high`."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    choices: list[Any] | None = None
    low: FiniteFloat | None = None
    high: FiniteFloat | Literal["deepest"] | None = None
    """`deepest` is the greatest depth that fits the image size, for a field that is one."""
    log: bool = False
    when: Condition = {}
    """Searched only where all of these fields have the given value, values or bounds."""
    when_any: Condition = {}
    """Searched only where at least one of them does."""
    if_paired: bool = False
    """Searched only where the training images are all paired."""

    @model_validator(mode="before")
    @classmethod
    def _list_means_choices(cls, written: Any) -> Any:
        return {"choices": written} if isinstance(written, list) else written

    @model_validator(mode="after")
    def _is_possible(self) -> Range:
        if self.choices is not None:
            if not self.choices or self.low is not None or self.high is not None or self.log:
                raise ValueError("choices must list at least one value, without low, high or log")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or choices")
        elif self.high != "deepest" and self.low > self.high:
            raise ValueError(f"low ({self.low:g}) is above high ({self.high:g})")
        elif self.log and self.low <= 0:
            raise ValueError(f"a log range must start above 0, and low is {self.low:g}")
        return self
