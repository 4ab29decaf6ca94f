"""When trials, and the study, stop early."""

from typing import Literal

from pydantic import Field

from hpo.settings.section import Count, Positive, Settings


class Scheduler(Settings):
    kind: Literal["promotion", "asha", "none"] = "promotion"
    """`promotion` pauses trials at rungs and resumes the best; `asha` stops the rest for good."""
    first_rung: Count | None = None
    """The epoch at which trials are first compared. Default: a 25th of the epochs, at least 2."""
    reduction: int = Field(default=4, ge=2)
    """One trial in this many passes a rung, and each rung lies this many times further on."""
    patience: float = Field(default=0.2, gt=0, le=1)
    """With `promotion`, a trial ends after this share of the epochs without a better score."""

    def first_rung_of(self, epochs: int) -> int:
        """The first epoch says little about the last, so the default never compares there."""
        return self.first_rung or max(2, round(epochs / 25))

    def rungs(self, epochs: int) -> list[int]:
        rungs, rung = [], self.first_rung_of(epochs)
        while rung < epochs and self.kind != "none":
            rungs.append(rung)
            rung *= self.reduction
        return rungs


class Budget(Settings):
    """Both add up over resumptions."""

    minutes: Positive | None = None
    gpu_hours: Positive | None = None
