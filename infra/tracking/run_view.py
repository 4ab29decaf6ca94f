"""What an MLflow run should hold, said without importing MLflow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Step:
    number: int
    time: float
    metrics: dict[str, float]
    image: Callable[[], bytes] | None = None


@dataclass(frozen=True)
class RunView:
    key: str
    name: str
    status: str
    started: float
    ended: float | None
    params: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    results: dict[str, list[float]] = field(default_factory=dict)
    """Series that never change once they exist, at steps from 1."""
    summary: dict[str, float] = field(default_factory=dict)
    """Metrics of which only the latest value counts. They are logged before the steps."""
