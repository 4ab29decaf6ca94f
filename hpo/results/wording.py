"""How values and scores are written for people."""

from typing import Any

from model.metrics.names import HIGHER_IS_BETTER
from model.text import printable


def shown(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.4g}" if isinstance(value, float) else printable(str(value))


def direction_of(score: str) -> str:
    return f"{'higher' if score in HIGHER_IS_BETTER else 'lower'} is better"
