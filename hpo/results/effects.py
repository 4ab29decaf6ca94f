"""How much of the differences between trials each searched field explains.

Rungs rank trials by early speed, which need not last. So a field's final effect is measured only
on trials that trained long, and its early effect apart from that, on all of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import fdtrc

from hpo.record.study import Study
from hpo.record.trial import Trial

FEWEST_TRIALS = 6
FEWEST_TRIALS_FOR_A_BEND = 12
FALSE_ALARMS = 0.05
"""The chance that any field without an effect is said to have one."""


@dataclass(frozen=True)
class Effects:
    epoch: int
    trial_count: int
    shares: dict[str, float]
    """Of the variance in the trials' ranks, greatest first. Empty where none is beyond chance."""
    beyond_chance: list[str]
    unvaried: list[str]
    """Fields in which these trials hardly differ, so that nothing can be said of them."""


def searched_trials(study: Study) -> list[Trial]:
    """The baseline differs in fixed settings too, and a broken trial's score means nothing."""
    trials = [] if study.config.variants else study.trials[1:]
    return [t for t in trials if t.best_epoch and t.state not in ("diverged", "failed")]


def has_reached(trial: Trial, epoch: int) -> bool:
    return trial.state == "completed" or len(trial.epochs) >= epoch


def final_effects(study: Study) -> Effects:
    """At the end, or if too few trials got there, at a rung in the second half of the training."""
    epochs, trials = study.config.epochs, searched_trials(study)
    stops = [epochs, *(rung for rung in reversed(study.config.rungs) if 2 * rung > epochs)]
    enough = (s for s in stops if sum(has_reached(t, s) for t in trials) >= FEWEST_TRIALS)
    return effects_at(trials, next(enough, epochs))


def early_effects(study: Study) -> Effects | None:
    rungs = study.config.rungs
    return effects_at(searched_trials(study), rungs[0]) if rungs else None


def effects_at(trials: list[Trial], epoch: int) -> Effects:
    """Forward selection in a regression on ranks, with an F-test for each field."""
    trials = [trial for trial in trials if has_reached(trial, epoch)]
    if len(trials) < FEWEST_TRIALS:
        return Effects(epoch, len(trials), {}, [], [])
    ranks = _ranks([t.losses_so_far[min(epoch, len(t.epochs)) - 1] for t in trials])
    names = dict.fromkeys(name for trial in trials for name in trial.params)
    columns = {name: _columns([trial.params.get(name) for trial in trials]) for name in names}
    waiting = {name: found for name, found in columns.items() if found}
    threshold, total = FALSE_ALARMS / max(1, len(waiting)), float(ranks @ ranks)
    design, clear = [np.ones(len(trials))], []
    shares: dict[str, float] = {}
    while waiting and total:
        gains = {name: _gain(ranks, design, found) for name, found in waiting.items()}
        shares |= {name: explained / total for name, (_, explained) in gains.items()}
        strongest = min(gains, key=lambda name: gains[name][0])
        if gains[strongest][0] > threshold:
            break
        clear.append(strongest)
        design += waiting.pop(strongest)
    ordered = sorted(shares, key=lambda name: (name not in clear, -shares[name])) if clear else []
    unvaried = [name for name, found in columns.items() if not found]
    return Effects(epoch, len(trials), {name: shares[name] for name in ordered}, clear, unvaried)


def _ranks(values: list[float]) -> np.ndarray:
    """Centred on 0. Equal values share a rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places]
    return (ranks - ranks.mean()) / len(values)


def _columns(values: list[Any]) -> list[np.ndarray]:
    """A trial in which a conditional field was not drawn gets 0, the mean, in each column."""
    is_drawn = np.array([value is not None for value in values])
    drawn = [value for value in values if value is not None]
    kinds, counts = np.unique([repr(value) for value in drawn], return_counts=True)
    if len(drawn) < 2 or len(drawn) - counts.max() < 2:
        return []
    if all(isinstance(value, int | float) for value in drawn):
        ranks = _ranks(drawn)
        bends = len(kinds) > 2 and len(drawn) >= FEWEST_TRIALS_FOR_A_BEND
        features = [ranks, ranks**2] if bends else [ranks]
    else:
        features = [np.array([repr(value) == kind for value in drawn]) for kind in kinds[1:]]
    columns = np.zeros((len(features), len(values)))
    columns[:, is_drawn] = [feature - feature.mean() for feature in features]
    return list(columns)


def _gain(
    ranks: np.ndarray, design: list[np.ndarray], added: list[np.ndarray]
) -> tuple[float, float]:
    """The p-value of adding columns, and the squares that they explain beyond what noise would."""
    (before, used), (after, now_used) = _fit(ranks, design), _fit(ranks, design + added)
    extra, free = now_used - used, len(ranks) - now_used
    if extra < 1 or free < 2 or before < 1e-12:
        return 1.0, 0.0
    noise, explained = max(after / free, 1e-15), max(0.0, before - after)
    return float(fdtrc(extra, free, explained / extra / noise)), max(0.0, explained - extra * noise)


def _fit(ranks: np.ndarray, design: list[np.ndarray]) -> tuple[float, int]:
    matrix = np.column_stack(design)
    weights, _, used, _ = np.linalg.lstsq(matrix, ranks, rcond=1e-9)
    return float(np.square(ranks - matrix @ weights).sum()), int(used)
