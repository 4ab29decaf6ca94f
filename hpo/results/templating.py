"""Fills the report's and the model card's templates."""

from pathlib import Path
from typing import Any

import jinja2

from hpo.results.leaderboard import describe, note
from hpo.results.score_table import heading
from hpo.results.wording import direction_of, shown
from model.method_import import method_name
from model.size import shown_size
from model.text import printable


def _without_controls(value: Any) -> Any:
    """Of all that fills a template, whoever wrote it. Line breaks stay."""
    is_plain_text = type(value) is str
    return "\n".join(map(printable, value.split("\n"))) if is_plain_text else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    finalize=_without_controls,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    function.__name__: function
    for function in (describe, method_name, note, heading, shown, shown_size, direction_of)
}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
