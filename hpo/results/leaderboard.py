"""A study's standings: their order, and as JSON, a table and a sentence."""

import statistics
from typing import Any

from hpo.record.study import Study
from hpo.record.trial import Trial, ranked_variants
from hpo.results.mlflow_links import read_links
from hpo.results.text_table import text_table
from hpo.results.wording import direction_of
from hpo.results.wording import shown as shown
from trainables.objectives import as_loss

TABLE_ROWS = 25
HEADLINE_SCORES = ("fid", "lpips", "ssim")


def place(trial: Trial) -> tuple[int, int, float]:
    """Completed trials by score, then the rest by how far they got, and broken ones last."""
    if trial.state == "completed":
        return 0, 0, trial.loss
    return 2 if trial.state in ("diverged", "failed") else 1, -len(trial.epochs), trial.loss


def in_order(study: Study) -> list[Trial]:
    """The winner first. A variant's seeds stay together, in the order of the variants' means."""
    first = [best] if (best := study.best) else []
    if study.config.variants:
        first += [trial for seeds in ranked_variants(study.trials) for trial in seeds]
    return list({t.number: t for t in (*first, *sorted(study.trials, key=place))}.values())


def note(trial: Trial, winner: Trial | None) -> str:
    marks = ["winner"] if winner and winner.number == trial.number else []
    return ", ".join(filter(None, (*marks, shown(trial.label))))


def describe(trial: Trial) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in sorted(trial.params.items()))


def searched_fields(study: Study) -> list[str]:
    """For variants, the fields in which they differ."""
    return list(dict.fromkeys(name for trial in study.trials for name in trial.params))


def headline_scores(study: Study) -> list[str]:
    """The objective first, and no score that the study lacks."""
    trials = study.ledger.trials
    known = (name for name in HEADLINE_SCORES if any(t.score(name) is not None for t in trials))
    return list(dict.fromkeys([study.ledger.objective, *known]))


def all_scores(study: Study) -> list[str]:
    ranks = ["rank1", "rank5", "rank10"] if "judge" in study.origin["protocol"] else []
    return list(dict.fromkeys([study.ledger.objective, "fid", *ranks, *HEADLINE_SCORES]))


def as_json(study: Study) -> dict[str, Any]:
    links, best, scores = read_links(study.root, study.name), study.best, all_scores(study)
    return {
        "best": best.number if best else None,
        "running": study.live,
        "objective": study.ledger.objective,
        "protocol": study.origin["protocol"],
        "mlflow": {
            "tracking_uri": links.get("tracking_uri"),
            "experiment": links.get("experiment", study.name),
        },
        "trials": [
            {
                "number": trial.number,
                "label": trial.label,
                "state": trial.state,
                "reason": trial.reason,
                "params": trial.params,
                "epochs": len(trial.epochs),
                "best_epoch": trial.best_epoch and trial.best_epoch.number,
                **{name: trial.score(name) for name in scores},
                "run_id": links.get("runs", {}).get(str(trial.number)),
            }
            for trial in study.trials
        ],
    }


def as_table(study: Study, width: float) -> str:
    trials, best, has_variants = in_order(study), study.best, bool(study.config.variants)
    listed = [t for index, t in enumerate(trials) if index < TABLE_ROWS or t.number == 0]
    columns: list[list[Any]] = [
        ["trial", *(trial.number for trial in listed)],
        ["state", *(trial.state for trial in listed)],
        ["epochs", *(len(trial.epochs) for trial in listed)],
        *([name, *(trial.score(name) for trial in listed)] for name in headline_scores(study)),
        ["note", *(note(trial, best) for trial in listed)],
    ]
    for name in ["seed"] if has_variants else searched_fields(study):
        values = (trial.config if has_variants else trial.params for trial in listed)
        columns.append([name, *(own.get(name) for own in values)])
    lines = [text_table([list(map(shown, column)) for column in columns], width)]
    if len(trials) > len(listed):
        lines.append(f"and {len(trials) - len(listed)} more, which --csv and --json list")
    broken = (trial for trial in listed if trial.state in ("failed", "diverged"))
    lines += [f"Trial {trial.number} {trial.state}: {shown(trial.reason)}" for trial in broken]
    return "\n".join(lines)


def summary(study: Study) -> str:
    """The study against its baseline, as far as is known."""
    best, objective = study.best, study.ledger.objective
    if study.verdict:
        return shown(study.verdict["sentence"])
    if best is None:
        return "No trial has completed yet."
    if study.config.variants:
        return _variants_summary(study, best)
    lead = f"Trial {best.number} leads with validation {objective} {shown(best.score(objective))}"
    baseline = study.trials[0]
    if best.number == 0:
        return f"{lead}. That is the baseline: the search has not beaten it."
    if baseline.state != "completed":
        return f"{lead}. The baseline is {baseline.state}."
    return (
        f"{lead}, against {shown(baseline.score(objective))} for the baseline "
        f"({direction_of(objective)}). "
        "The best of many noisy scores flatters itself; `hpo confirm` tests it."
    )


def _variants_summary(study: Study, best: Trial) -> str:
    objective, variants, tests = study.ledger.objective, ranked_variants(study.trials), {}
    mean = statistics.fmean(trial.best_scores[objective] for trial in variants[0])
    count = len(variants[0])
    text = (
        f"{shown(best.label)} leads with a mean validation {objective} of {shown(mean)} over "
        f"{count} seed{'s' * (count > 1)} ({direction_of(objective)}); "
        f"its best is trial {best.number}."
    )
    scored = study.test_scores
    for seeds in variants:
        found: list[Any] = [scored.get(trial.number, {}).get(objective) for trial in seeds]
        if None not in found:
            tests[seeds[0].label] = statistics.fmean(found)
    first = min(tests, key=lambda label: as_loss(objective, tests[label]), default=best.label)
    if first != best.label:
        text += f" On the test set {shown(first)} has the best mean, {shown(tests[first])}."
    return text
