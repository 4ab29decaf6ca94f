import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from hpo.record.trial import Trial
from hpo.search.sampler import suggest
from model.he_cyclegan.method import HECycleGAN
from search_spaces.quantiles import quantile_of, value_at
from search_spaces.ranges import Range
from search_spaces.space import Space
from trainables.messages import Epoch


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithClipping(HECycleGAN):
    clip: float | None = None


def searched(ranges, loss, count, seed=0, first=None):
    space = Space({k: Range.model_validate(v) for k, v in ranges.items()}, WithClipping(), True)
    trials = []
    for number in range(count):
        params = first if first and not number else suggest(space, trials, [1], seed)
        epochs = (Epoch(1, {}, {"fid": loss(params)}),)
        trials.append(Trial(number, params, {}, state="completed", epochs=epochs))
    return [trial.params for trial in trials]


@pytest.mark.parametrize("best", [(0, 10), (6, 3)])
def test_the_best_point_is_found_in_a_corner_of_the_space_as_in_its_middle(best):
    def loss(params):
        return math.dist((params["alpha"], params["beta"]), best)

    ranges = {name: {"low": 0, "high": 10} for name in ("alpha", "beta", "edge_weight")}
    gaps = [min(map(loss, searched(ranges, loss, 25, seed))) for seed in range(3)]
    # 25 uniform draws come this near to a corner one time in six.
    assert np.median(gaps) < 1


def test_a_small_space_is_used_up_before_a_configuration_comes_again():
    ranges = {"eca": [True, False], "hffe_tap1": [True, False], "pool_size": [0, 5, 50]}
    drawn = searched(ranges, lambda params: params["pool_size"], 14)
    assert len({tuple(params.values()) for params in drawn[1:13]}) == 12


@pytest.mark.parametrize("outside", [{"clip": None, "alpha": 0}, {"clip": 99, "width": 3}])
def test_a_baseline_outside_the_space_is_learnt_from_and_never_suggested(outside):
    ranges = {"clip": {"low": 1, "high": 2}, "alpha": {"low": 1, "high": 9, "log": True}}
    drawn = searched(ranges, lambda params: params.get("alpha", 0), 7, first=outside)
    assert all(1 <= params["clip"] <= 2 and 1 <= params["alpha"] <= 9 for params in drawn[1:])


@pytest.mark.parametrize(
    "distribution",
    [
        FloatDistribution(1e-4, 3e-3, log=True),
        FloatDistribution(2, 2),
        IntDistribution(0, 4),
        IntDistribution(1, 64, log=True),
        CategoricalDistribution(["a", 2, None]),
    ],
)
@given(st.floats(0, 1, exclude_max=True))
def test_a_value_comes_back_from_its_quantile(distribution, quantile):
    value = value_at(quantile, distribution)
    again = value_at(quantile_of(value, distribution), distribution)
    assert again == (pytest.approx(value) if isinstance(value, float) else value)


def test_each_integer_has_an_equal_share_of_the_quantiles():
    values = [value_at((n + 0.5) / 30, IntDistribution(0, 2)) for n in range(30)]
    assert np.bincount(values).tolist() == [10, 10, 10]
