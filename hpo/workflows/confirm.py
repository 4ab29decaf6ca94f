"""`hpo confirm`: retrain the finalists, choose on validation, and only then open the test set."""

import contextlib
import json
import logging
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.engine.ray_engine import RayEngine
from hpo.engine.trials import run_trials
from hpo.record.stored_scores import SEEDS_AND_IMAGES
from hpo.record.study import Study, claimed, open_root, open_study
from hpo.record.trial import BASELINE, Trial, ranked
from hpo.results.mlflow_view import mirrored
from hpo.results.publication import publish
from hpo.results.statistics import Run, difference, summarise
from hpo.search.director import Director, StudyFailed
from hpo.search.plan import fixed_plan
from hpo.settings.study_file import changed
from hpo.workflows import preparation
from hpo.workflows.test_scoring import score_test_set
from infra import stopping
from model.domains import given_and_wanted
from model.errors import InputError
from model.method_import import import_method, stored_config
from model.metrics.protocol import named_protocol
from trainables.objectives import as_loss

logger = logging.getLogger(__name__)


def confirm_study(
    name: str, storage: str | Path, seeds: int, finalists: int, changes: Mapping[str, Any]
) -> dict[str, Any]:
    stored = open_study(name, storage)
    name = stored.name
    changes = dict(changes)
    if method := changes.pop("method", None):
        import_method(str(method), [Path.cwd()])
    _check(stored, seeds, finalists, changes)
    config = changed(stored.config, changes)
    root = open_root(storage, config.storage_patience)
    with contextlib.ExitStack() as stack:
        stack.enter_context(stopping.stop_between_writes())
        with claimed(root, name) as study, claimed(root, f"{name}/confirm") as retrials:
            # Only the best `keep` have weights.
            searched = ranked(study.trials[1:])[: min(finalists, config.keep)]
            contenders = {_label(trial.number): trial for trial in (study.trials[0], *searched)}
            fresh_seeds = range(config.seed + 1, config.seed + 1 + seeds)
            plan = fixed_plan(
                {k: stored_config(t.config) for k, t in contenders.items()}, fresh_seeds
            )
            if not retrials.ledger.begun:
                origin: dict[str, Any] = study.origin | {"id": f"{study.origin['id']}c"}
                retrials.ledger.begin(retrials.name, **origin)
            preparation.note_settings(retrials, config)
            inputs = preparation.study_inputs(study, plan.models())
            engine = stack.enter_context(RayEngine(config.resources, root))
            with mirrored(retrials):
                run_trials(retrials, Director(retrials.ledger, plan), inputs, None, engine.run)
                fresh = [t for t in retrials.trials if t.config["seed"] in fresh_seeds]
                runs = {label: [t for t in fresh if t.label == label] for label in contenders}
                winner, baseline = choose_winner(runs), BASELINE
                if len(ranked(runs[baseline])) < 2:
                    raise StudyFailed(
                        "the baseline completed under fewer than two seeds; add --seeds"
                    )
                finalists_runs = ranked(runs[winner] + runs[baseline])
                scores = score_test_set(retrials, finalists_runs, engine, inputs)
            ours, theirs = (
                [scores[trial.number] for trial in runs[label] if trial.number in scores]
                for label in (winner, baseline)
            )
            verdict = {
                **_test_results(contenders[winner].number, ours, theirs, config.objective),
                "seeds": list(fresh_seeds),
                "validation": {
                    k: [t.score(t.objective) for t in trials] for k, trials in runs.items()
                },
                "protocol": _test_protocol(study, ours[0]["protocol"]),
                "completed": len(ranked(study.trials)),
            }
            study.ledger.note("verdict", json.loads(json.dumps(verdict)))
            with mirrored(study):
                publish(study)
    return dict(study.ledger.notes["verdict"])


def _label(number: int) -> str:
    return f"trial {number}" if number else BASELINE


def _check(study: Study, seeds: int, finalists: int, changes: Mapping[str, Any]) -> None:
    if seeds < 2 or finalists < 1:
        raise InputError("confirming needs --seeds of 2 or more and --finalists of 1 or more")
    if other := [key for key in changes if key.split(".")[0] not in ("resources", "tracking")]:
        raise InputError(f"--set {other[0]}: confirm can change only resources and tracking")
    if study.config.variants:
        raise InputError(
            f"{study.name} trains fixed variants, and its report has their test scores"
        )
    if not study.has_test_set:
        raise InputError(f"{study.name} has no test set; add test folders or set data.train_count")
    if study.best is None:
        raise InputError(f"{study.name} has no completed trial yet; finish it with `hpo run`")
    stored_config(study.best.config)  # Refuses a user's method that was not given.


def choose_winner(runs: Mapping[str, list[Trial]]) -> str:
    """By the mean validation score. A configuration that broke under any seed cannot win."""
    sound = {label: trials for label, trials in runs.items() if len(ranked(trials)) == len(trials)}
    if not sound:
        raise StudyFailed("every finalist diverged or failed under some seed; add --finalists")
    return min(sound, key=lambda label: statistics.fmean(trial.loss for trial in sound[label]))


def _test_results(
    number: int, winner: list[Run], baseline: list[Run], objective: str
) -> dict[str, Any]:
    untranslated = winner[0].get("no_synthesis")
    return {
        "floor_fid": winner[0]["floor_fid"],
        "no_synthesis": untranslated
        and {name: value for name, value in untranslated.items() if name != "influence"},
        "winner": {"trial": number, **summarise(winner)},
        "baseline": {"trial": 0, **summarise(baseline)},
        "sentence": sentence(number, winner, baseline, objective),
        "intervals_cover": SEEDS_AND_IMAGES,
    }


def sentence(number: int, winner: list[Run], baseline: list[Run], objective: str) -> str:
    name: Any = objective if objective in winner[0] else "fid"
    ours, theirs = (summarise(runs)[name] for runs in (winner, baseline))
    if number == 0:
        return f"No finalist beat the baseline, whose test {name} is {ours:.4g}."
    scores = f"test {name} {ours:.4g} against {theirs:.4g} over {len(winner)} seeds"
    if not (gap := difference(name, winner, baseline)):
        return f"Trial {number} cannot be told from the baseline on one test person: {scores}."
    finding = "is within noise of the baseline"
    if gap.is_beyond_noise:
        is_better = as_loss(name, gap.value) < 0
        finding = "beats the baseline beyond noise" if is_better else "is worse than the baseline"
    return (
        f"Trial {number} {finding}: {scores} (95% interval of the difference: "
        f"{gap.interval[0]:.3g} to {gap.interval[1]:.3g})."
    )


def _test_protocol(study: Study, name: str) -> dict[str, Any]:
    counts = study.origin["data"]["splits"]["test"]
    given, wanted = given_and_wanted(study.config.direction, counts["sketches"], counts["photos"])
    protocol = study.origin["protocol"]
    return protocol | named_protocol(name, protocol["size"]) | {"generated": given, "real": wanted}
