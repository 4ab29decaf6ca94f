"""Optuna's TPE, told each trial's standing among the others in place of its raw score.

A score at epoch 1 and a score at epoch 500 say different things. So trials are ranked at the first
rung, and those that reached a later one are ranked again among themselves.
"""

import logging
import math
import warnings
from collections.abc import Sequence

import numpy as np
import optuna

from hpo.record.trial import Trial
from infra.environment import log_level
from search_spaces.space import Params, Space, as_optuna_trial

RANDOM_TRIALS = 10
# TPE's default of 24 candidates narrows the search before early rungs have earned that trust.
CANDIDATES = 4
BEST_REMEMBERED, LATEST_REMEMBERED = 25, 75  # These bound the time of a suggestion.

warnings.filterwarnings(
    "ignore", "Argument ``(group|multivariate)``", optuna.exceptions.ExperimentalWarning
)


def standings(trials: Sequence[Trial], stops: Sequence[int]) -> list[Trial]:
    """Best first. Broken trials, those out of memory among them, come last."""
    broken = [trial for trial in trials if trial.state in ("diverged", "failed")]
    order = [t for t in trials if t.loss < math.inf and t.state not in ("diverged", "failed")]
    order = [trial for trial in order if len(trial.epochs) >= stops[0] or trial.finished]
    for stop in stops:
        places = [i for i, t in enumerate(order) if len(t.epochs) >= stop or t.state == "completed"]
        arrived = sorted(
            (order[place] for place in places),
            key=lambda trial: trial.losses_so_far[min(stop, len(trial.epochs)) - 1],
        )
        for place, trial in zip(places, arrived, strict=True):
            order[place] = trial
    return order + broken


def suggest(space: Space, trials: Sequence[Trial], stops: Sequence[int], seed: int) -> Params:
    """The same trials and seed give the same suggestion, whatever happened to the driver."""
    order = standings(trials[1:], stops)
    latest = len(trials) - LATEST_REMEMBERED
    remembered = [
        t for place, t in enumerate(order) if place < BEST_REMEMBERED or t.number >= latest
    ]
    sampler = optuna.samplers.TPESampler(
        seed=int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0]),
        n_startup_trials=RANDOM_TRIALS,
        n_ei_candidates=CANDIDATES,
        multivariate=True,
        group=True,
    )
    with log_level("optuna", logging.WARNING):
        study = optuna.create_study(sampler=sampler)
    for place, trial in enumerate(remembered):
        study.add_trial(as_optuna_trial(trial.params, space.distributions, value=place))
    asked = study.ask()
    return space.draw(lambda name, distribution: ask(asked, name, distribution))


def ask(
    trial: optuna.Trial, name: str, distribution: optuna.distributions.BaseDistribution
) -> object:
    if isinstance(distribution, optuna.distributions.CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, optuna.distributions.IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, optuna.distributions.FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
