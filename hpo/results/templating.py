"""Fills the report's and the model card's templates."""

from pathlib import Path
from typing import Any

import jinja2

from hpo.results.leaderboard import describe, shown

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"shown": shown, "describe": describe}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
