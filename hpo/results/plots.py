"""The charts of scores: by epoch, against each other, against cost, and by rank."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpo.record.study import Study
from hpo.record.trial import BASELINE, Trial
from hpo.results import chart_style as style
from hpo.results.variant_table import no_synthesis, variant_summaries

SHOWN_RANKS = 20
WAYS = {"photo": "photo matching", "sketch": "sketch matching", "fused": "fused"}


def score_figures(study: Study) -> dict[str, Figure | None]:
    return {
        "curves": _curves(study),
        "trade-off": _fid_against_lpips(study),
        "cost": _score_against_cost(study),
        "cmc": _match_curves(study),
    }


def _curves(study: Study) -> Figure | None:
    objective, best, trials = study.ledger.objective, study.best, study.trials
    curves = {
        trial.number: np.array([(e.number, e.scores[objective]) for e in trial.epochs if e.scores])
        for trial in trials
        if trial.best_epoch
    }
    if not curves:
        return None
    figure = style.new_score_figure(study)
    axes = figure.subplots()
    colours = style.variant_colours(study)
    colours = colours or {"stopped early": style.GREY, "completed": style.COMPLETED_COLOUR}
    for label, colour in colours.items():
        numbers = [trial.number for trial in trials if _group(study, trial) == label]
        if lines := [curves[number] for number in numbers if number in curves]:
            axes.add_collection(LineCollection(lines, colors=[colour], linewidths=0.8))
            ends = np.array([line[-1] for line in lines])
            axes.scatter(ends[:, 0], ends[:, 1], s=12, color=colour, label=style.plain(label, 45))
    if 0 in curves and not study.config.variants:
        axes.plot(*curves[0].T, color=style.BASELINE_COLOUR, linewidth=2.2, label=BASELINE)
    if best and best.best_epoch:
        if best.label != BASELINE and not study.config.variants:
            axes.plot(*curves[best.number].T, color=style.WINNER_COLOUR, linewidth=2.2)
        point = best.best_epoch.number, best.best_epoch.scores[objective]
        style.scatter_trials(axes, study, [(best, *point)])
    for rung in [] if study.config.variants else study.config.rungs:
        axes.axvline(rung, color="black", linestyle=":", linewidth=0.8, label="rung")
    axes.set(xlabel="epoch", ylabel=style.score_label(objective))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.add_legend(figure, columns=1 if study.config.variants else 2)
    return figure


def _group(study: Study, trial: Trial) -> str:
    if study.config.variants:
        return trial.label
    return "completed" if trial.state == "completed" else "stopped early"


def _fid_against_lpips(study: Study) -> Figure | None:
    points = [(trial, trial.score("lpips"), trial.score("fid")) for trial in study.trials]
    return _scatter(study, points, style.score_label("lpips"), "fid")


def _score_against_cost(study: Study) -> Figure | None:
    objective, trials = study.ledger.objective, study.trials
    seconds = [_seconds_to_best(trial) for trial in trials]
    units = [("seconds", 1), ("minutes", 60), ("hours", 3600)]
    unit, length = units[sum(max(seconds, default=0) > 3 * length for _, length in units[1:])]
    points = [(t, s / length, t.score(objective)) for t, s in zip(trials, seconds, strict=True)]
    return _scatter(study, points, f"{unit} of training up to the best epoch", objective)


def _seconds_to_best(trial: Trial) -> float:
    epochs = trial.epochs[: trial.best_epoch.number if trial.best_epoch else 0]
    return sum(epoch.seconds.get("training", 0) for epoch in epochs)


def _scatter(
    study: Study,
    points: Sequence[tuple[Trial, float | None, float | None]],
    xlabel: str,
    score: str,
) -> Figure | None:
    known = [(trial, x, y) for trial, x, y in points if x is not None and y is not None]
    if not known:
        return None
    figure = style.new_score_figure(study)
    axes = figure.subplots()
    style.scatter_trials(axes, study, known)
    axes.set(xlabel=xlabel, ylabel=style.score_label(score))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    style.add_legend(figure, columns=1 if study.config.variants else 2)
    return figure


def _match_curves(study: Study) -> Figure | None:
    """On the test set once that has been scored."""
    tested = variant_summaries(study)
    if verdict := study.verdict:
        tested = {side: verdict[side] for side in ("winner", BASELINE)}
    lines = {
        label: found["match_curves"] for label, found in tested.items() if "match_curves" in found
    }
    split = "test" if lines else "validation"
    if not lines:
        leaders = {"winner": study.best} | {trial.label: trial for trial in study.trials[:1]}
        lines = {k: t.best_epoch.match_curves for k, t in leaders.items() if t and t.best_epoch}
    ways = [way for way in WAYS if any(way in curves for curves in lines.values())]
    if not ways:
        return None
    figure = style.new_figure(0.7 + 1.6 * len(ways) + 0.22 * len(lines))
    panels = figure.subplots(len(ways), sharex=True, sharey=True, squeeze=False)[:, 0]
    untranslated = (no_synthesis(study) or {}).get("match_curves", {})
    for axes, way in zip(panels, ways, strict=True):
        for index, (label, curves) in enumerate(lines.items()):
            if way in curves:
                look = {"color": f"C{index % 10}", "linestyle": "--" if index >= 10 else "-"}
                axes.plot(*_ranked(curves[way]), label=style.plain(label, 45), **look)
        if way in untranslated:
            axes.plot(*_ranked(untranslated[way]), "k:", label="no synthesis")
        axes.set_title(WAYS[way], fontsize="medium")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    panels[-1].set_xlabel("rank")
    figure.supylabel(f"% of {split} sketches matched", fontsize="medium")
    style.add_legend(figure, columns=1)
    return figure


def _ranked(curve: list[float]) -> tuple[range, np.ndarray]:
    shown_part = 100 * np.array(curve[:SHOWN_RANKS])
    return range(1, len(shown_part) + 1), shown_part
