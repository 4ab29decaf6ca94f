"""The charts of searched fields: what each explains, each against the score, and two together."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from hpo.record.study import Study
from hpo.record.trial import BASELINE, Trial
from hpo.results import chart_style as style
from hpo.results.effects import Effects, early_effects, final_effects, searched_trials
from hpo.results.score_table import heading
from trainables.objectives import as_loss

PANELS_A_FIGURE = 4


def setting_figures(study: Study) -> dict[str, Figure | None]:
    trials = searched_trials(study)
    if len(trials) < 2:
        return {}
    final = final_effects(study)
    spans = {name: span for name, span in study.ledger.distributions().items() if not span.single()}
    drawn = (name for trial in study.trials for name in trial.params)
    names = [
        name
        for name in dict.fromkeys([*final.shares, *drawn])
        if name in spans and any(name in trial.params for trial in trials)
    ]
    figures = {"importance": _shares(final), "early": _shares(early_effects(study))}
    for number, start in enumerate(range(0, len(names), PANELS_A_FIGURE), 1):
        group = {name: spans[name] for name in names[start : start + PANELS_A_FIGURE]}
        figures[f"settings-{number}"] = _each_against_score(study, trials, group)
    numbers = [name for name in names if not isinstance(spans[name], CategoricalDistribution)]
    return figures | {"pair": _pair(study, trials, {name: spans[name] for name in numbers[:2]})}


def _shares(effects: Effects | None) -> Figure | None:
    if not (effects and effects.shares):
        return None
    figure, names = style.new_figure(1.3 + 0.24 * len(effects.shares)), list(effects.shares)
    axes = figure.subplots()
    for label, colour in ("beyond chance", style.WINNER_COLOUR), ("may be chance", style.GREY):
        is_clear = colour == style.WINNER_COLOUR
        if own := [name for name in names if (name in effects.beyond_chance) == is_clear]:
            shares = [effects.shares[name] for name in own]
            axes.barh(list(map(names.index, own)), shares, color=colour, label=label)
    axes.set_yticks(range(len(names)), map(style.plain, names))
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(f"share explained at epoch {effects.epoch}")
    style.add_legend(figure)
    return figure


def _each_against_score(
    study: Study, trials: list[Trial], spans: dict[str, BaseDistribution]
) -> Figure:
    objective, rows = study.ledger.objective, (len(spans) + 1) // 2
    figure, jitter = style.new_figure(max(3, 0.9 + 1.7 * rows)), np.random.default_rng(0)
    panels = figure.subplots(rows, min(2, len(spans)), sharey=True, squeeze=False).flatten()
    for axes in panels[len(spans) :]:
        axes.remove()
    for axes, (name, span) in zip(panels, spans.items(), strict=False):
        own = [trial for trial in trials if name in trial.params]
        values = [trial.params[name] for trial in own]
        if isinstance(span, CategoricalDistribution):
            values = _as_places(axes, values) + jitter.uniform(-0.15, 0.15, len(own))
        else:
            _scale(axes, "x", span, values)
        scores = [trial.best_scores[objective] for trial in own]
        style.scatter_trials(axes, study, list(zip(own, values, scores, strict=True)), size=16)
        axes.set_xlabel(style.plain(name, 24))
    label = style.score_label(objective) if rows > 1 else f"validation {heading(objective)}"
    figure.supylabel(label, fontsize="medium")
    style.add_legend(figure)
    return figure


def _as_places(axes: Axes, values: list[Any]) -> Any:
    is_numeric = all(isinstance(value, int | float) for value in values)
    kinds = list(dict.fromkeys(map(repr, sorted(values, key=None if is_numeric else repr))))
    by_kind = {repr(value): value for value in values}
    labels = [style.plain(by_kind[kind], 16) for kind in kinds]
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right"} if len("".join(labels)) > 16 else {}
    axes.set_xticks(range(len(kinds)), labels, **slanted)
    axes.set_xlim(-0.6, len(kinds) - 0.4)
    return np.array([kinds.index(repr(value)) for value in values])


def _scale(axes: Axes, side: str, span: Any, values: list[float]) -> None:
    axis = getattr(axes, f"{side}axis")
    if span.log and min(values) > 0 and max(values) >= 10 * min(values):
        axes.set(**{f"{side}scale": "log"})
        is_narrow = max(values) < 40 * min(values)
        axis.set_major_locator(LogLocator(subs=(1, 3) if is_narrow else (1,), numticks=4))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(3, integer=isinstance(span, IntDistribution)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _pair(study: Study, trials: list[Trial], spans: dict[str, BaseDistribution]) -> Figure | None:
    """The two numbers that explain most, or else the first two."""
    objective, best, baseline = study.ledger.objective, study.best, study.trials[0]
    trials = [trial for trial in trials if spans.keys() <= trial.params.keys()]
    if len(spans) < 2 or not trials:
        return None
    figure = style.new_figure(4)
    axes = figure.subplots()

    def places(chosen: list[Trial]) -> tuple[list[float], list[float]]:
        xs, ys = ([trial.config[name] for trial in chosen] for name in spans)
        return xs, ys

    if early := [trial for trial in trials if trial.state != "completed"]:
        axes.scatter(*places(early), s=20, c="none", edgecolors=style.GREY, label="stopped early")
    if done := [trial for trial in trials if trial.state == "completed"]:
        colours = "viridis" if as_loss(objective, 1) > 0 else "viridis_r"
        scores = [trial.best_scores[objective] for trial in done]
        dots = axes.scatter(*places(done), s=45, c=scores, cmap=colours)
        figure.colorbar(dots, label=style.score_label(objective))
    if spans.keys() <= baseline.config.keys():  # It may be older than a field.
        axes.scatter(*places([baseline]), s=45, c=style.BASELINE_COLOUR, marker="D", label=BASELINE)
        trials.append(baseline)
    if best and spans.keys() <= best.config.keys():
        ring: dict[str, Any] = {"s": 170, "c": "none", "edgecolors": style.WINNER_COLOUR}
        axes.scatter(*places([best]), label=f"winner, trial {best.number}", **ring)
    for side, name, values in zip("xy", spans, places(trials), strict=True):
        _scale(axes, side, spans[name], values)
        axes.set(**{f"{side}label": style.plain(name)})
    style.add_legend(figure)
    return figure
