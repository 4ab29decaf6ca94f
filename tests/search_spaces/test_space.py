import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpo.search.sampler import suggest
from hpo.settings.study_file import load_config
from model.errors import InputError
from model.he_cyclegan.method import HECycleGAN
from search_spaces.ranges import Range
from search_spaces.space import Space


@given(st.integers(0, 10_000), st.booleans())
def test_the_default_space_obeys_its_conditions(seed, paired):
    space = load_config("quick").search_space(paired)
    params = suggest(space, [], [1], seed)
    config = space.config(params)
    assert ("eca" in params) == any(config.hffe_taps)
    assert bool(config.paired_losses) == paired


def test_a_condition_may_name_a_field_that_is_written_later():
    ranges = {"beta": {"low": 1, "high": 2, "when": {"width": [8]}}, "width": [8, 16]}
    space = Space({k: Range.model_validate(v) for k, v in ranges.items()}, HECycleGAN(), True)
    assert space.nearest({"width": 9, "beta": 7}) == {"width": 8, "beta": 2}
    assert space.nearest({"width": 64, "beta": 7}) == {"width": 16}


def test_a_condition_may_be_a_bound():
    ranges = {
        "mswed_depth": [0, 3],
        "edge_weight": {"choices": [2], "when": {"mswed_depth": {"low": 1}}},
    }
    space = Space({k: Range.model_validate(v) for k, v in ranges.items()}, HECycleGAN(), True)
    assert ["edge_weight" in space.nearest({"mswed_depth": depth}) for depth in (0, 3)] == [
        False,
        True,
    ]


def test_conditions_in_a_circle_are_refused():
    ranges = {
        a: Range(choices=[True, False], when={b: True})
        for a, b in (("eca", "flip"), ("flip", "eca"))
    }
    with pytest.raises(InputError, match="circle"):
        Space(ranges, HECycleGAN(), True)


def test_the_paper_preset_can_draw_the_papers_own_values():
    space, paper = load_config("paper").search_space(paired=True), HECycleGAN().as_dict()
    assert space.nearest(paper) == {name: paper[name] for name in space.distributions}
    assert "perceptual_weight" in space.distributions
    assert "l1_weight" in load_config("paper", {"method": "pix2pix"}).space


@pytest.mark.parametrize("paired", [True, False])
def test_quicks_guess_is_held_to_its_input_by_the_pairs_or_else_by_the_cycle(paired):
    (guess,) = load_config("quick").guess_configs(paired)
    assert (bool(guess.paired_losses), bool(guess.alpha)) == (paired, not paired)
