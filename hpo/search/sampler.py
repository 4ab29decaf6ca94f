"""Suggests configurations: Optuna's TPE and a prior propose them, and a surrogate picks one.

Both learn from each trial's standing among the others, in place of its raw score.
A score at epoch 1 and a score at epoch 500 say different things. So trials are ranked at the first
rung, and those that reached a later one are ranked again among themselves.
"""

import functools
import logging
import math
import warnings
from collections.abc import Sequence

import numpy as np
import optuna

from hpo.record.trial import Trial
from hpo.search.surrogate import most_promising
from infra.environment import log_level
from search_spaces.quantiles import value_at
from search_spaces.space import Params, Space, as_optuna_trial

RANDOM_TRIALS = 4
# People put a range around the value that they expect, so the prior favours its middle. TPE's
# proposals follow the results wherever they lead, also to a range's end.
PRIOR_PROPOSALS, PRIOR_CONCENTRATION = 64, 4
TPE_PROPOSALS = 4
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
    random = np.random.default_rng([seed, len(trials)])
    order, latest = standings(trials, stops), len(trials) - LATEST_REMEMBERED
    ranked = [
        trial.params
        for place, trial in enumerate(order)
        if place < BEST_REMEMBERED or trial.number >= latest
    ]
    proposals = [_from_prior(space, random) for _ in range(PRIOR_PROPOSALS)]
    is_informed = len(ranked) >= RANDOM_TRIALS and bool(space.distributions)
    if is_informed:
        proposals += _from_tpe(space, ranked, random)
    # A small space repeats itself, and a trial trained again says nothing new.
    tried = [trial.params for trial in trials[1:]]
    proposals = [params for params in proposals if params not in tried] or proposals
    if not is_informed:
        return proposals[0]
    return most_promising(proposals, [*map(space.nearest, ranked)], space.distributions)


def _from_prior(space: Space, random: np.random.Generator) -> Params:
    def choose(_: str, distribution: optuna.distributions.BaseDistribution) -> object:
        has_middle = not isinstance(distribution, optuna.distributions.CategoricalDistribution)
        concentration = PRIOR_CONCENTRATION if has_middle else 1
        return value_at(random.beta(concentration, concentration), distribution)

    return space.draw(choose)


def _from_tpe(space: Space, ranked: Sequence[Params], random: np.random.Generator) -> list[Params]:
    sampler = optuna.samplers.TPESampler(
        seed=int(random.integers(2**32)),
        n_startup_trials=RANDOM_TRIALS,
        n_ei_candidates=CANDIDATES,
        multivariate=True,
        group=True,
    )
    with log_level("optuna", logging.WARNING):
        study = optuna.create_study(sampler=sampler)
    for place, params in enumerate(ranked):
        study.add_trial(as_optuna_trial(params, space.distributions, value=place))
    return [space.draw(functools.partial(ask, study.ask())) for _ in range(TPE_PROPOSALS)]


def ask(
    trial: optuna.Trial, name: str, distribution: optuna.distributions.BaseDistribution
) -> object:
    if isinstance(distribution, optuna.distributions.CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, optuna.distributions.IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, optuna.distributions.FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
