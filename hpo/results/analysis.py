"""What the report says about a study's ranges, its baseline and its use of time."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution

from hpo.record.study import Study
from hpo.record.trial import Trial, ranked
from model.errors import InputError
from model.method_import import stored_config

EDGE_SHARE = 0.05


def fixed_differences(study: Study) -> dict[str, tuple[Any, list[Any]]]:
    """The baseline's value and the other trials', for each field that was not searched."""
    trials, differences = [] if study.config.variants else study.trials, {}
    searched = {*study.config.space, *(name for trial in trials for name in trial.params)}
    for name, own in trials[0].config.items() if trials else ():
        values = {repr(t.config[name]): t.config[name] for t in trials[1:] if name in t.config}
        values.pop(repr(own), None)
        if values and name not in searched:
            differences[name] = own, list(values.values())
    return differences


@dataclass(frozen=True)
class Pairing:
    """The winner learns from true pairs, and the baseline does not."""

    fields: list[str]
    best_without: Trial | None
    """Of the completed trials besides the baseline."""
    share: float | None
    """The part of the winner's lead over the baseline that this trial lacks."""


def pairing(study: Study) -> Pairing | None:
    best = study.best
    if best is None or study.config.variants:
        return None
    try:
        losses = {t.number: stored_config(t.config).paired_losses for t in ranked(study.trials)}
    except InputError:  # A user's method may not be at hand.
        return None
    if losses.get(0) != [] or not losses[best.number]:
        return None
    without = next((t for t in ranked(study.trials[1:]) if not losses[t.number]), None)
    lead, share = study.trials[0].loss - best.loss, None
    if without and lead > 0:
        share = min(max((without.loss - best.loss) / lead, 0), 1)
    return Pairing(losses[best.number], without, share)


def values_at_edges(study: Study) -> list[str]:
    """Warnings for the winner's values at an end of their range that could be moved."""
    best, notes = study.best, []
    if best is None or best.number == 0:
        return []
    for name, span in study.ledger.distributions().items():
        is_range = isinstance(span, FloatDistribution | IntDistribution) and not span.single()
        if is_range and name in best.params:
            notes += _edge_note(study, best, name, span)
    return notes


def _edge_note(study: Study, best: Trial, name: str, span: Any) -> list[str]:
    value, written = best.params[name], study.config.space.get(name)
    limits = [0, span.high if written and written.high == "deepest" else None]
    with contextlib.suppress(InputError):  # A user's method may not be at hand.
        config = stored_config(best.config)
        limits += [config.deepest(name), *config.limits.get(name, ())]
    end = _end_reached(span, value)
    if end is None or getattr(span, end) in limits or value in limits:  # A guess may lie outside.
        return []
    return [f"{name} is {value:.3g}, at the {end} end of {span.low:g} to {span.high:g}."]


def _end_reached(span: FloatDistribution | IntDistribution, value: float) -> str | None:
    scale = math.log if span.log else float
    share = (scale(max(value, span.low)) - scale(span.low)) / (scale(span.high) - scale(span.low))
    return "low" if share <= EDGE_SHARE else "high" if share >= 1 - EDGE_SHARE else None


@dataclass(frozen=True)
class Compute:
    epochs_trained: int
    epochs_unpruned: int
    worker_seconds: float
    overhead_share: float
    """Of the workers' time, the part outside training steps and scoring."""


def compute(study: Study) -> Compute:
    trials = study.trials
    seconds = {
        part: sum(epoch.seconds.get(part, 0) for trial in trials for epoch in trial.epochs)
        for part in ("training", "scoring", "total")
    }
    stopped_early = [trial.state in ("pruned", "completed") for trial in trials]
    return Compute(
        sum(len(trial.epochs) for trial in trials),
        sum(
            study.config.epochs if s else len(t.epochs)
            for t, s in zip(trials, stopped_early, strict=True)
        ),
        seconds["total"],
        1 - (seconds["training"] + seconds["scoring"]) / seconds["total"]
        if seconds["total"]
        else 0,
    )
