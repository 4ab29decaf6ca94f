import collections

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from hpo.record.ledger import Ledger
from hpo.record.retention import surplus
from hpo.record.trial import Trial, ranked
from hpo.search.asha import MOST_PAUSED_A_RUNG
from hpo.search.director import StudyFailed
from hpo.search.plan import fixed_plan, search_plan
from hpo.search.retries import Retries
from hpo.search.sampler import standings
from hpo.settings.scheduler import Budget
from hpo.settings.study_config import StudyConfig
from model.errors import InputError
from model.he_cyclegan.method import HECycleGAN
from tests.hpo.simulation import Simulation, smooth
from tests.support import TINY
from trainables.messages import Epoch, Setback


def outline(trials):
    return [(trial.params, trial.state, trial.losses_so_far) for trial in trials]


def with_scores(number, *scores, state="running"):
    return Trial(
        number,
        {},
        {},
        state=state,
        epochs=tuple(Epoch(e, {}, {"fid": s}) for e, s in enumerate(scores, 1)),
    )


@pytest.mark.parametrize("kind", ["promotion", "asha"])
@pytest.mark.parametrize("workers", [1, 4])
def test_weak_trials_stop_at_rungs_and_the_papers_configuration_never(kind, workers):
    def papers_is_worst(config, epoch):
        return 1000 if config["generator_lr"] == 2e-4 else smooth(config, epoch)

    fixed = TINY["model"] | {"flip": True, "beta": 1}
    trials = Simulation(scheduler={"kind": kind, "first_rung": 1, "reduction": 3}, model=fixed).run(
        papers_is_worst, workers
    )
    assert len(trials) == 14
    assert trials[0].state == "completed"
    assert HECycleGAN.from_dict(trials[0].config) == HECycleGAN(
        image_size=32, width=4, residual_blocks=1, epochs=9
    )
    pruned = [trial for trial in trials if trial.state == "pruned"]
    assert len(pruned) >= 13 / 2
    assert {len(trial.epochs) for trial in pruned} <= {1, 3}
    assert ranked(trials)[0].number != 0


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_the_baseline_makes_way_for_the_search_unless_a_budget_might_then_cut_it_off(workers):
    def run(**settings):
        simulation, order = Simulation(trials=40, **settings), []

        def score(config, epoch):
            order.append(config["generator_lr"] == 2e-4)
            return smooth(config, epoch)

        assert simulation.run(score, workers)[0].state == "completed"
        return order

    order = run()
    assert sum(order[: len(order) // 2]) == 1 and sum(order) == 9
    assert workers == 1 or not all(order[-4:])  # It leaves no worker waiting for long.
    assert sum(run(budget={"minutes": 60})[: 9 * workers]) == 9


def test_a_baseline_that_waits_goes_on_first_once_there_is_a_budget():
    first = Simulation()
    first.director.on_report(first.director.next_trial().number, Epoch(1, {}, {"fid": 9}))
    assert first.ledger.trials[0].state == "paused"
    assert Simulation(bytes(first.journal), budget={"minutes": 1}).director.next_trial().number == 0


def test_optuna_opens_the_ledger_and_hears_pruned(tmp_path):
    simulation = Simulation()
    trials = simulation.run()
    (tmp_path / "ledger").write_bytes(simulation.journal)
    study = optuna.load_study(
        study_name="simulated", storage=JournalStorage(JournalFileBackend(str(tmp_path / "ledger")))
    )
    states = {"completed": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
    assert [trial.state for trial in study.trials] == [states[trial.state] for trial in trials]
    assert study.best_trial.number == ranked(trials)[0].number
    assert Ledger(bytes(simulation.journal)).trials == trials


@pytest.mark.parametrize("kind", ["promotion", "asha"])
def test_a_crash_after_any_line_changes_no_suggestion_and_no_decision(kind):
    settings = {
        "trials": 13,
        "epochs": 4,
        "scheduler": {"kind": kind, "first_rung": 1, "reduction": 2},
    }
    unbroken = Simulation(**settings)
    expected, lines = outline(unbroken.run()), bytes(unbroken.journal).splitlines(keepends=True)
    for count in range(len(lines) + 1):
        resumed = Simulation(b"".join(lines[:count]), **settings)
        assert outline(resumed.run()) == expected, count
        assert all(
            trial.state.is_finished() for trial in resumed.ledger.optuna.get_all_trials(0, False)
        )


def test_more_trials_extend_a_study_with_new_configurations():
    first = Simulation(trials=6)
    before = list(first.run())
    trials = Simulation(bytes(first.journal), trials=12).run()
    assert trials[:6] == before
    assert len({trial.params["alpha"] for trial in trials}) == 12


def test_a_diverged_trial_stops_at_once_and_never_wins():
    def best_until_it_diverges(config, epoch):
        if config["alpha"] > 12:
            return 1 / epoch if epoch < 3 else Setback("diverged", "not finite")
        return smooth(config, epoch)

    trials = Simulation().run(best_until_it_diverges)
    diverged = [trial for trial in trials if trial.state == "diverged"]
    assert {len(trial.epochs) for trial in diverged} == {2}
    assert all(trial.loss > 100 for trial in ranked(trials))
    assert len(ranked(trials)) > 1


def fails_above(alpha, card_share):
    def score(config, epoch):
        if config["alpha"] > alpha:
            return Setback("out_of_memory", "too big", card_share)
        return 200 - config["alpha"]

    return score


def test_running_out_of_memory_is_recorded_and_sampled_less():
    trials = Simulation(trials=120, epochs=1).run(fails_above(10.5, card_share=0.97))
    failed = [trial for trial in trials if trial.reason.startswith("out of memory")]
    assert len(trials) == 120
    assert 0 < sum(trial.number >= 20 for trial in failed) < 35  # Half of the range fails.


@pytest.mark.parametrize("workers", [1, 4])
def test_without_a_measurement_a_trial_is_blamed_once_others_have_managed(workers):
    def third_is_too_big(config, epoch):
        too_big = [trial.config for trial in simulation.ledger.trials[2:3]]
        return Setback("out_of_memory", "too big") if config in too_big else smooth(config, epoch)

    simulation = Simulation()
    trials = simulation.run(third_is_too_big, workers)
    assert [trial.number for trial in trials if trial.state == "failed"] == [2]


@pytest.mark.parametrize("card_share", [0.1, None])
@pytest.mark.parametrize("workers", [1, 4])
def test_a_busy_card_fails_no_trial_and_stops_the_study_resumably(card_share, workers):
    busy = Simulation(trials=40)
    with pytest.raises(StudyFailed, match="no trial makes progress"):
        busy.run(fails_above(0, card_share), workers)
    assert {trial.state for trial in busy.ledger.trials} == {"running"}
    assert len(busy.ledger.trials) < 10
    assert busy.seconds > 120
    trials = Simulation(bytes(busy.journal), trials=40).run()
    assert (len(trials), {trial.state for trial in trials}) == (40, {"completed", "pruned"})


def test_one_busy_card_among_free_ones_fails_no_trial():
    tries = collections.Counter()

    def lands_on_the_busy_card(config, epoch):
        tries[config["alpha"]] += 1
        if config["alpha"] > 15 and tries[config["alpha"]] < 6:
            return Setback("out_of_memory", "busy", 0.05)
        return smooth(config, epoch)

    trials = Simulation().run(lands_on_the_busy_card, workers=3)
    assert {trial.state for trial in trials} == {"completed", "pruned"}


def test_the_baseline_is_never_failed_for_memory():
    simulation = Simulation()
    with pytest.raises(StudyFailed, match="trial 0 fails again and again: out of memory"):
        simulation.run(fails_above(9.9, card_share=1))
    assert simulation.ledger.trials[0].state == "running"


def test_lost_workers_fail_a_trial_only_while_others_progress():
    retries = Retries()
    assert [retries.on_lost_worker(1, []) for _ in range(7)] == ["retry"] * 6 + ["stop the study"]
    retries, verdicts = Retries(), []
    for _ in range(6):
        verdicts.append(retries.on_lost_worker(1, [2]))
        retries.on_epoch(2)
    assert verdicts == ["retry"] * 5 + ["blame the trial"]


def test_the_sampler_learns():
    late = Simulation(trials=60).run()[40:]
    assert sum(7e-4 < trial.params["generator_lr"] < 6e-3 for trial in late) >= 14


def test_standings_never_compare_scores_of_different_rungs():
    slow, fast = with_scores(1, 9, 8, 1), with_scores(2, 5, 5, 5)
    early, broken = with_scores(3, 7, state="pruned"), with_scores(4, 0, state="diverged")
    assert [trial.number for trial in standings([slow, fast, early, broken], [1, 3])] == [
        1,
        3,
        2,
        4,
    ]


def test_a_trial_that_stopped_improving_ends_with_its_best():
    trials = Simulation(trials=2, epochs=50).run(lambda config, epoch: 1 + abs(epoch - 30))
    assert [(t.state, len(t.epochs), t.best_epoch.number) for t in trials] == [
        ("completed", 50, 30),
        ("completed", 40, 30),
    ]


def test_higher_is_better_for_ssim():
    trials = Simulation(objective="ssim").run(lambda config, epoch: config["alpha"] / 20)
    assert ranked(trials)[0].params["alpha"] == max(trial.params["alpha"] for trial in trials)


def test_few_trials_are_paused_at_once():
    simulation, most = Simulation(trials=80), []

    def count_paused(config, epoch):
        most.append(
            sum(t.state == "paused" and len(t.epochs) == 1 for t in simulation.ledger.trials[1:])
        )
        return smooth(config, epoch)

    simulation.run(count_paused)
    assert max(most) == MOST_PAUSED_A_RUNG


def test_errors_are_retried_and_three_failed_trials_end_the_study():
    director = Simulation().director
    director.next_trial()
    with pytest.raises(StudyFailed, match=r"3 trials failed in a row.*a bug"):
        while True:
            director.on_failure(director.next_trial().number, "a bug", worker_lost=False)
    assert [trial.state for trial in director.ledger.trials] == [
        "running",
        "failed",
        "failed",
        "failed",
    ]


def test_a_gpu_budget_ends_the_study_with_a_winner_and_can_be_raised():
    def run(journal, hours):
        simulation = Simulation(journal, trials=500, budget={"gpu_hours": hours})
        simulation.director.spending.gpus_a_trial = 1
        trials = simulation.run()
        assert 0.7 * hours < sum(len(trial.epochs) for trial in trials) / 10 <= hours + 0.1
        assert len(ranked(trials)) > 1
        return bytes(simulation.journal)

    run(run(b"", 5), 10)


@pytest.mark.parametrize("hours", [1.8, 3, 5])
def test_a_budget_leaves_trials_paused_and_raising_it_promotes_them(hours):
    first = Simulation(trials=60, budget={"gpu_hours": hours})
    first.director.spending.gpus_a_trial = 1
    before = list(first.run(workers=2))
    paused = [trial for trial in before if trial.state == "paused"]
    assert ranked(before) and paused
    assert not [trial for trial in before if trial.reason.startswith("not promoted")]
    after = Simulation(bytes(first.journal), trials=60).run(lambda config, epoch: 999)
    assert all(trial.finished for trial in after)
    assert any(len(after[trial.number].epochs) > len(trial.epochs) for trial in paused)


@pytest.mark.parametrize("workers", [1, 6])
def test_variants_spend_a_budget_on_trainings_that_finish(workers):
    variants = {"a": HECycleGAN(epochs=10), "b": HECycleGAN(epochs=10, eca=False)}
    first = Simulation(plan=fixed_plan(variants, range(3), Budget(gpu_hours=3.5)))
    first.director.spending.gpus_a_trial = 1
    trials = first.run(workers=workers)
    assert sum(len(trial.epochs) for trial in trials) <= 36
    assert {trial.label for trial in ranked(trials)} == {"a", "b"}
    assert len(ranked(Simulation(bytes(first.journal), fixed_plan(variants, range(3))).run())) == 6


def test_a_time_budget_stops_new_work():
    director = Simulation(budget={"minutes": 1}).director
    assert director.has_work()
    director.spending.clock_start -= 61
    assert director.next_trial() is None


def test_a_guess_is_trained_as_typed_and_to_the_end():
    guess = Simulation(guesses=[{"alpha": "99", "generator_lr": "1e-4"}]).run()[1]
    assert guess.params == {"alpha": 99, "generator_lr": 1e-4}  # Outside the space, and poor.
    assert (guess.label, guess.state, len(guess.epochs)) == ("guess 1", "completed", 9)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("guess", "first_rung", "finished"),
    [("leads", 1, False), ("trails", 1, True), ("diverges", 1, True), ("leads", 3, True)],
)
def test_no_trial_is_rounded_up_past_the_last_rung_behind_a_guess(
    guess, first_rung, finished, workers
):
    def score(config, epoch):
        if config["alpha"] != 77:
            return smooth(config, epoch)
        if guess == "diverges" and epoch == 9:
            return Setback("diverged", "")
        return 1000 if guess == "trails" else 1

    scheduler = {"first_rung": first_rung, "reduction": 3}
    trials = Simulation(trials=8, guesses=[{"alpha": 77}], scheduler=scheduler).run(score, workers)
    assert any(trial.state == "completed" for trial in trials[2:]) == finished
    assert all(trial.finished for trial in trials)


def test_a_larger_study_starts_from_an_earlier_ones_best():
    earlier = ranked(Simulation().run()[1:])[:1]
    larger = StudyConfig.model_validate(
        TINY | {"model": {"image_size": 256}, "start_from": {"study": "small"}}
    )
    paper, carried = search_plan(larger, True, earlier).queued
    assert (paper.label, carried.params, carried.config.image_size) == (
        "baseline",
        earlier[0].params,
        256,
    )


def test_a_fixed_plan_has_each_variant_under_each_seed():
    plan = fixed_plan({"a": HECycleGAN(), "b": HECycleGAN(eca=False)}, [4, 5])
    assert [(p.label, p.config.seed, p.params["eca"]) for p in plan.queued] == [
        ("a", 4, True),
        ("b", 4, False),
        ("a", 5, True),
        ("b", 5, False),
    ]
    assert plan.asha.rungs == []


@given(
    st.lists(st.floats(1, 9), min_size=1, max_size=6),
    st.sampled_from(["running", "paused", "pruned", "completed"]),
)
def test_retention_keeps_just_what_resuming_and_exporting_need(scores, state):
    trial, last = with_scores(1, *scores, state=state), len(scores)
    names = [
        f"{kind}-{e}.safetensors" for kind in ("checkpoint", "weights") for e in range(1, last + 2)
    ]
    kept = set(names) - set(surplus(trial, names, keeps_weights=state == "completed"))
    best = {f"weights-{scores.index(min(scores)) + 1}.safetensors"}
    in_flight = {
        f"{name}.safetensors"
        for name in (f"checkpoint-{last}", f"checkpoint-{last + 1}", f"weights-{last + 1}")
    }
    if state == "running" and last > 1:
        in_flight.add(f"checkpoint-{last - 1}.safetensors")
    assert kept == {"pruned": set(), "completed": best}.get(state, best | in_flight)


def test_a_newer_ledger_is_refused(monkeypatch):
    journal = bytes(Simulation().journal)
    monkeypatch.setattr("hpo.record.ledger.FORMAT_VERSION", 1)
    with pytest.raises(InputError, match="format 2"):
        Ledger(journal)
