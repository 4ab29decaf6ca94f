"""What the report's charts share. They use no pyplot, so any thread may draw them."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpo.record.study import Study
from hpo.record.trial import BASELINE, Trial
from hpo.results.score_table import heading
from hpo.results.wording import direction_of, shown

WINNER_COLOUR, BASELINE_COLOUR, COMPLETED_COLOUR, GREY = "#0072b2", "#d55e00", "#56b4e9", "#999999"
# So narrow that 10-point text is still 10 px high on a phone. Wide screens show two abreast.
WIDTH_INCHES, DOTS_AN_INCH = 4.4, 170
LONGEST_LABEL = 30


def new_figure(height_inches: float) -> Figure:
    return Figure((WIDTH_INCHES, height_inches), dpi=DOTS_AN_INCH, layout="constrained")


def as_png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # Of letters in a name that the font lacks.
        figure.savefig(buffer, format="png")
    return buffer.getvalue()


def plain(value: Any, longest: int = LONGEST_LABEL) -> str:
    """A dollar sign would start a formula, and a leading underscore hide a legend's entry."""
    text = shown(value)
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def score_label(name: str) -> str:
    return f"validation {heading(name)} ({direction_of(name)})"


def add_legend(figure: Figure, columns: int = 2) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )


def variant_colours(study: Study) -> dict[str, Any]:
    palette = colormaps["tab10" if len(study.config.variants) <= 10 else "tab20"]
    return {label: palette(index % palette.N) for index, label in enumerate(study.config.variants)}


def new_score_figure(study: Study) -> Figure:
    """With room for a legend of the variants."""
    return new_figure(4 + 0.22 * max(0, len(study.config.variants) - 2))


def scatter_trials(
    axes: Axes, study: Study, points: Sequence[tuple[Trial, float, float]], size: float = 26
) -> None:
    """A hollow point is a trial whose score is an early one."""
    winner = study.best.number if study.best else None
    size = size if len(points) < 100 else size / 2
    styles: dict[str, dict[str, Any]] = {
        "stopped early": {"s": size, "facecolors": "none", "edgecolors": GREY},
        "completed": {"s": size, "color": COMPLETED_COLOUR},
        BASELINE: {"s": 1.6 * size, "color": BASELINE_COLOUR, "marker": "D"},
        "winner": {"s": 6 * size, "color": WINNER_COLOUR, "marker": "*"},
    }

    for label, colour in variant_colours(study).items():
        if seeds := [(x, y) for trial, x, y in points if trial.label == label]:
            xs, ys = zip(*seeds, strict=True)
            axes.scatter(xs, ys, s=size, color=colour, label=plain(label, 45))
    if study.config.variants:
        styles = {"winner": styles["winner"] | {"color": "black"}}

    def kinds(trial: Trial) -> list[str]:
        marks = [BASELINE] * (trial.label == BASELINE) + ["winner"] * (trial.number == winner)
        return marks or ["completed" if trial.state == "completed" else "stopped early"]

    for kind, style in styles.items():
        if chosen := [(x, y) for trial, x, y in points if kind in kinds(trial)]:
            label = f"winner, trial {winner}" if kind == "winner" else kind
            axes.scatter(*zip(*chosen, strict=True), label=label, **style)
