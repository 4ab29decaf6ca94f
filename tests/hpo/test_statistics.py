import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import coverage
from hpo.record.stored_scores import as_shown, of_one_protocol
from hpo.results.score_table import ScoreTable, per_image_csv
from hpo.results.statistics import difference, mean_interval
from model.metrics.set_scores import People, set_scores


def run_of(name, values, people=None):
    rows = np.arange(len(values)) if people is None else np.array(people)
    features = dict.fromkeys(("inception", "dino"), np.arange(2.0 * len(rows)).reshape(-1, 2))
    return set_scores(features | {name: np.array(values, float)}, features, People(rows, rows))


def hits(found, count=100):
    return run_of("rank1", np.arange(count) < found)


def test_one_model_has_students_interval_and_the_paired_test():
    first, second = np.random.default_rng(0).normal([[0.5], [0.46]], 0.05, (2, 12))
    runs = [run_of("ssim", first)], [run_of("ssim", second)]
    alone, paired = stats.ttest_1samp(first, 0), stats.ttest_rel(first, second)
    assert mean_interval("ssim", runs[0]) == pytest.approx(tuple(alone.confidence_interval()))
    gap = difference("ssim", *runs)
    assert (*gap.interval, gap.p) == pytest.approx((*paired.confidence_interval(), paired.pvalue))


def test_seeds_alone_give_welchs_interval_and_images_widen_it():
    first, second = [0.3, 0.35, 0.31], [0.39, 0.37, 0.425, 0.38]
    steady, uneven = (
        [
            [run_of("ssim", mean + spread * np.arange(-2, 3)) for mean in side]
            for side in (first, second)
        ]
        for spread in (0, 0.02)
    )
    welch = stats.ttest_ind(first, second, equal_var=False)
    gap = difference("ssim", *steady)
    assert (*gap.interval, gap.p) == pytest.approx((*welch.confidence_interval(), welch.pvalue))
    assert mean_interval("ssim", uneven[0])[0] < mean_interval("ssim", steady[0])[0] - 0.01


def test_more_shots_of_the_same_people_do_not_narrow_an_interval():
    values = [0.4, 0.5, 0.7, 0.45]
    twice = run_of("ssim", values * 2, people=[0, 1, 2, 3] * 2)
    once = mean_interval("ssim", [run_of("ssim", values)])
    assert mean_interval("ssim", [twice]) == pytest.approx(once)


@pytest.mark.parametrize(
    ("ours", "theirs", "count", "differ"),
    [(100, 99, 100, False), (100, 96, 100, False), (3, 0, 3, False), (100, 88, 100, True)],
)
def test_equal_seeds_do_not_make_a_few_sketches_a_finding(ours, theirs, count, differ):
    gap = difference("rank1", [hits(ours, count)] * 3, [hits(theirs, count)] * 3)
    assert (gap.is_beyond_noise, gap.interval[0] > 0) == (differ, differ)
    assert -1 <= gap.interval[0] <= gap.value <= gap.interval[1] <= 1


@pytest.mark.parametrize("found", [0, 93, 100])
def test_a_share_has_the_exact_binomial_interval(found):
    exact = stats.binomtest(found, 100).proportion_ci()
    assert mean_interval("rank1", [hits(found)] * 3) == pytest.approx(tuple(exact), abs=0.001)


def test_intervals_stay_in_range_also_without_the_images_noise():
    assert mean_interval("fid", [{"fid": 20}, {"fid": 60}])[0] == 0
    assert mean_interval("ssim", [{"ssim": 0.7}, {"ssim": 0.9}])[1] == 1
    assert difference("rank1", [{"rank1": 1}] * 3, [{"rank1": 0.99}] * 3) is None


@pytest.mark.parametrize(("seeds", "spread"), [(1, 0), (3, 0.3)])
def test_intervals_hold_the_truth_in_simulation(seeds, spread):
    for row in coverage(200, 30, seeds, spread, features=48):
        assert row["covered"] >= 0.91 and row["false_differences"] <= 0.08, row


def test_an_old_verdict_is_shown_in_range_under_its_protocol_and_claims_nothing():
    side = {"fid": 40, "ssim": 0.9, "intervals": {"fid": [-7, 87], "ssim": [0.74, 1.06]}}
    sentence = (
        "Trial 4 beats the paper's configuration beyond noise: test rank1 1 against 0.99 over 3 "
        "seeds (95% interval of the difference: 0.01 to 0.01)."
    )
    shown = as_shown({"winner": side, "baseline": side, "sentence": sentence, "protocol": {}})
    assert shown["winner"]["intervals"] == {"fid": [0, 87], "ssim": [0.74, 1]}
    assert shown["sentence"].startswith("Trial 4 scored better than the baseline: test rank1 1 ")
    assert (shown["protocol"]["name"], as_shown(shown)) == ("working-size", shown)
    assert list(of_one_protocol({0: {"protocol": "as-saved"}, 1: {}})) == [0]


def test_tables_spell_out_control_characters():
    name = "=a\x1b[2J\nb\u202e"
    table = ScoreTable([["Variant"], [name]], name)
    lines = per_image_csv([name], {name: {"ssim": [0.5]}}).decode()
    for text, count in (table.markdown(), 5), (table.latex(), 6), (lines, 2):
        assert (text.replace("\n", "").isprintable(), text.count("\n")) == (True, count)
    assert lines.splitlines()[1].startswith("'=a")
