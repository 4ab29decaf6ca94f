"""The report's charts, as PNG. They use no pyplot, so any thread may draw them."""

import io

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.results import analysis
from hpo.results.leaderboard import shown
from hpo.results.variant_table import no_synthesis, variant_summaries

WINNER, BASELINE, COMPLETED, OTHER = "#0072b2", "#d55e00", "#56b4e9", "#b5b5b5"
SHOWN_RANKS = 20


def draw_all(study: Study) -> dict[str, bytes]:
    order = analysis.searched_standings(study) if not study.config.variants else []
    figures = {
        "curves": _curves(study),
        "importance": _importance(analysis.importance(study)) if order else None,
        "parts": _parts(order),
        "cmc": _match_curves(study),
    }
    return {name: _png(figure) for name, figure in figures.items() if figure}


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=110, layout="constrained")


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def _curves(study: Study) -> Figure | None:
    objective, best = study.ledger.objective, study.best
    curves = {
        trial.number: np.array([(e.number, e.scores[objective]) for e in trial.epochs if e.scores])
        for trial in study.trials
        if trial.best_epoch
    }
    if not curves:
        return None
    figure = _figure(9, 3.8)
    axes = figure.subplots()
    for completed, colour, label in (
        (False, OTHER, "stopped or unfinished"),
        (True, COMPLETED, "completed"),
    ):
        numbers = [t.number for t in study.trials if (t.state == "completed") == completed]
        if lines := [curves[number] for number in numbers if number in curves]:
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=1))
            axes.scatter(
                [line[-1, 0] for line in lines],
                [line[-1, 1] for line in lines],
                s=14,
                color=colour,
                label=label,
            )
    if 0 in curves and not study.config.variants:
        axes.plot(*curves[0].T, color=BASELINE, linewidth=2.2, label="baseline")
    if best and best.number:
        axes.plot(*curves[best.number].T, color=WINNER, linewidth=2.2, label=f"trial {best.number}")
    for index, rung in enumerate([] if study.config.variants else study.config.rungs):
        axes.axvline(
            rung, color="black", linestyle=":", linewidth=0.8, label=None if index else "rung"
        )
    axes.set(xlabel="epoch", ylabel=f"validation {objective}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _match_curves(study: Study) -> Figure | None:
    """On the test set once that has been scored."""
    tested = variant_summaries(study)
    if verdict := study.verdict:
        tested = {
            f"trial {verdict[side]['trial']}": verdict[side] for side in ("winner", "baseline")
        }
    lines = {
        label: found["match_curves"] for label, found in tested.items() if "match_curves" in found
    }
    split = "test" if lines else "validation"
    if not lines:
        leaders = [trial for trial in (study.best, *study.trials[:1]) if trial and trial.best_epoch]
        lines = {f"trial {t.number}": t.best_epoch.match_curves for t in leaders if t.best_epoch}
    if not any(lines.values()):
        return None
    figure = _figure(9, 3.3)
    panels = figure.subplots(1, 3, sharey=True)
    titles = {"photo": "photo matching", "sketch": "sketch matching", "fused": "fused"}
    for axes, (way, title) in zip(panels, titles.items(), strict=True):
        for label, curves in lines.items():
            # A dollar sign would start a formula, and a leading underscore hide the label.
            axes.plot(*_ranked(curves[way]), label=" " + label.replace("$", r"\$"))
        if untranslated := no_synthesis(study):
            axes.plot(*_ranked(untranslated["match_curves"][way]), "k:", label=" no synthesis")
        axes.set(title=title, xlabel="rank")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    panels[0].set_ylabel(f"% of {split} sketches matched")
    panels[-1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _ranked(curve: list[float]) -> tuple[range, np.ndarray]:
    shown_part = 100 * np.array(curve[:SHOWN_RANKS])
    return range(1, len(shown_part) + 1), shown_part


def _importance(shares: dict[str, float]) -> Figure | None:
    if not shares:
        return None
    figure = _figure(4.6, 3.8)
    axes = figure.subplots()
    axes.barh(list(shares)[::-1], list(shares.values())[::-1], color=WINNER)
    axes.set(xlabel="importance")
    return figure


def _percentiles(order: list[Trial]) -> np.ndarray:
    return np.linspace(100, 0, len(order))


def _parts(order: list[Trial]) -> Figure | None:
    drawn = (item for trial in order for item in trial.params.items())
    names = list(dict.fromkeys(name for name, value in drawn if isinstance(value, int | str)))
    if not names:
        return None
    figure, jitter = _figure(9, 2.8), np.random.default_rng(0)
    row = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(row, names, strict=True):
        settings = [trial.params.get(name) for trial in order]
        values = sorted({value for value in settings if value is not None})
        for place, value in enumerate(values):
            ranks = _percentiles(order)[[setting == value for setting in settings]]
            axes.scatter(place + jitter.uniform(-0.2, 0.2, len(ranks)), ranks, 12, OTHER)
            axes.hlines(ranks.mean(), place - 0.32, place + 0.32, WINNER, linewidth=2.5)
        axes.set_xticks(range(len(values)), map(shown, values))
        axes.set(title=name, xlim=(-0.6, len(values) - 0.4))
    row[0].set_ylabel("% of trials outranked")
    return figure
