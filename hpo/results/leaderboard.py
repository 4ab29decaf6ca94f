"""A study's standings as JSON, as CSV and as a table."""

import csv
import io
from typing import Any

from hpo.record.study import Study
from hpo.record.trial import Trial
from hpo.results.text_table import text_table
from model.text import printable

TABLE_ROWS = 25
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def in_order(study: Study) -> list[Trial]:
    """The winner, the other completed trials, then the rest by how far they got."""
    best = study.best

    def place(trial: Trial) -> tuple[Any, ...]:
        completed, broken = trial.state == "completed", trial.state in ("diverged", "failed")
        is_best = best is not None and trial.number == best.number
        return (
            not is_best,
            not completed,
            broken,
            0 if completed else -len(trial.epochs),
            trial.loss,
        )

    return sorted(study.trials, key=place)


def _score_names(study: Study) -> list[str]:
    ranks = ["rank1", "rank5", "rank10"] if "judge" in study.origin["protocol"] else []
    return list(dict.fromkeys([study.ledger.objective, "fid", *ranks]))


def as_json(study: Study) -> dict[str, Any]:
    links, best, scores = study.mlflow_links(), study.best, _score_names(study)
    return {
        "best": best.number if best else None,
        "running": study.live,
        "objective": study.ledger.objective,
        "protocol": study.origin["protocol"],
        "mlflow": {"tracking_uri": links.get("tracking_uri"), "experiment": study.name},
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


def as_csv(study: Study) -> str:
    scores = _score_names(study)
    fields = [name for name in {k: 0 for t in study.trials for k in t.config} if name != "epochs"]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["number", "label", "state", "reason", "epochs", *scores, *fields])
    for trial in in_order(study):
        words = [_not_a_formula(word) for word in (trial.label, trial.state, trial.reason)]
        numbers = [*map(trial.score, scores), *(trial.config.get(name) for name in fields)]
        writer.writerow([trial.number, *words, len(trial.epochs), *numbers])
    return text.getvalue()


def _not_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def shown(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.4g}" if isinstance(value, float) else printable(str(value))


def describe(trial: Trial) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in sorted(trial.params.items()))


def searched_fields(study: Study) -> list[str]:
    """For variants, the fields in which they differ."""
    return list(dict.fromkeys(name for trial in study.trials for name in trial.params))


def as_table(study: Study, width: float) -> str:
    trials, objective = in_order(study), study.ledger.objective
    listed = trials[:TABLE_ROWS]
    columns: list[list[Any]] = [
        ["trial", *(trial.number for trial in listed)],
        ["state", *(trial.state for trial in listed)],
        ["epochs", *(len(trial.epochs) for trial in listed)],
        [objective, *(trial.score(objective) for trial in listed)],
        ["note", *(trial.label for trial in listed)],
    ]
    for name in ["seed"] if study.config.variants else searched_fields(study):
        values = (t.config if study.config.variants else t.params for t in listed)
        columns.append([name, *(own.get(name) for own in values)])
    lines = [text_table([list(map(shown, column)) for column in columns], width)]
    if len(trials) > TABLE_ROWS:
        lines.append(f"and {len(trials) - TABLE_ROWS} more, which --csv and --json list")
    broken = (trial for trial in listed if trial.state in ("failed", "diverged"))
    lines += [f"Trial {t.number} {t.state}: {shown(t.reason)}" for t in broken]
    return "\n".join(lines)


def summary(study: Study) -> str:
    """The study against its baseline, as far as is known."""
    best, objective = study.best, study.ledger.objective
    if study.verdict:
        return str(study.verdict["sentence"])
    if best is None:
        return "No trial has completed yet."
    lead = f"Trial {best.number} leads with validation {objective} {shown(best.score(objective))}"
    baseline = study.trials[0]
    if study.config.variants:
        return f"{lead} ({shown(best.label)})."
    if best.number == 0:
        return f"{lead}. That is the baseline: the search has not beaten it."
    if baseline.state != "completed":
        return f"{lead}. The baseline is {baseline.state}."
    return (
        f"{lead}, against {shown(baseline.score(objective))} for the baseline. "
        "The best of many noisy scores flatters itself; `hpo confirm` tests it."
    )
