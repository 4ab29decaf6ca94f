"""What a study's trials say about its search space."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.search.sampler import standings
from search_spaces.space import as_optuna_trial

FEWEST_TRIALS_FOR_IMPORTANCE = 5
EDGE_SHARE = 0.05


def distributions(study: Study) -> dict[str, Any]:
    return study.ledger.distributions()


def searched_standings(study: Study) -> list[Trial]:
    """Best first, pruned trials included. Trial 0 lies outside the space."""
    return standings(study.trials[1:], [*study.config.rungs, study.config.epochs])


def importance(study: Study) -> dict[str, float]:
    """Optuna's PED-ANOVA, on each trial's standing."""
    order = searched_standings(study)
    space = {name: d for name, d in distributions(study).items() if not d.single()}
    ranks = optuna.create_study()
    for place, trial in enumerate(order):
        ranks.add_trial(as_optuna_trial(trial.params, space, value=place))
    if len(order) < FEWEST_TRIALS_FOR_IMPORTANCE or not space:
        return {}
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(ranks, evaluator=evaluator)


def values_at_edges(study: Study) -> list[str]:
    """Warnings for the winner's values at an end of their range that could be moved."""
    best, notes = study.best, []
    if best is None or best.number == 0:
        return []
    for name, span in distributions(study).items():
        if name not in best.params or isinstance(span, CategoricalDistribution) or span.single():
            continue
        value = best.params[name]
        is_hard_limit = {"low": span.low == 0, "high": False}
        end = _end_reached(span, value)
        if end and not is_hard_limit[end]:
            notes.append(
                f"{name} is {value:.3g}, at the {end} end of {span.low:g} to {span.high:g}."
            )
    return notes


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
