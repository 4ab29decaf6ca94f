"""What all sections of a study file share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MOST_TRIALS = 100_000
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, le=MOST_TRIALS)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, protected_namespaces=()
    )
