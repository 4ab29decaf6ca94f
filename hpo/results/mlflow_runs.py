"""What MLflow shows of a study and of each trial."""

import functools
import math
from typing import Any

from hpo.record.study import Study
from hpo.record.trial import BASELINE, Trial
from hpo.results import leaderboard
from hpo.results.score_table import heading
from hpo.results.wording import shown
from infra.storage import Storage
from infra.tracking import saved_view
from infra.tracking.run_view import RunView, Step
from model.text import printable
from trainables import files
from trainables.objectives import as_loss

PARENT = "study"
FIELDS_IN_A_NAME, LONGEST_NAME = 3, 200  # MLflow refuses names of over 250 characters.

_STATUSES = {
    "running": "RUNNING",
    "paused": "SCHEDULED",
    "completed": "FINISHED",
    "pruned": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}


def winner_of(study: Study) -> Trial | None:
    """Retrainings have none: the luckiest seed means nothing."""
    return None if "/" in study.name else study.best


def run_name(study: Study, trial: Trial, winner: Trial | None) -> str:
    note = leaderboard.note(trial, winner)
    if study.config.variants or "/" in study.name:
        note = f"{BASELINE if note == 'trial 0' else note}, seed {trial.config['seed']}"
    elif not note:
        searched = list(trial.params.items())[:FIELDS_IN_A_NAME]
        note = ", ".join(f"{name} {shown(value)}" for name, value in searched)
    return f"{trial.number:03} {note}"[:LONGEST_NAME]


def trial_view(
    study: Study, trial: Trial, winner: Trial | None, test: dict[str, Any], folder: Storage
) -> RunView:
    is_winner = winner is not None and trial.number == winner.number
    tags = {
        "trial": str(trial.number),
        "state": trial.state,
        "reason": printable(trial.reason),
        "role": "winner" if is_winner else BASELINE if trial.label == BASELINE else "",
        saved_view.ORDER_TAG: _standing(trial, is_winner),
    }
    results = {f"test/{name}": [value] for name, value in test.items() if isinstance(value, float)}
    results |= {f"test/cmc/{way}": curve for way, curve in test.get("match_curves", {}).items()}
    if trial.finished and trial.best_epoch:
        results |= {f"cmc/{way}": curve for way, curve in trial.best_epoch.match_curves.items()}
    return RunView(
        str(trial.number),
        run_name(study, trial, winner),
        "KILLED" if trial.state == "paused" and not study.live else _STATUSES[trial.state],
        trial.started,
        trial.ended,
        trial.config,
        tags,
        _steps(trial, folder),
        results,
        _best_scores(trial),
    )


def study_view(study: Study, trials: list[Trial], failed: bool) -> RunView:
    origin, notes, status = study.origin, study.ledger.notes, "RUNNING"
    if not study.live:
        ended = all(trial.finished for trial in trials)
        status = "FAILED" if failed else "FINISHED" if ended or study.is_published else "KILLED"
    tags = {f"protocol.{name}": str(value) for name, value in origin["protocol"].items()}
    for index, code in enumerate([notes["code"], *notes.get("later code", [])]):
        prefix = f"later_code.{index}" if index else "code"
        tags |= {f"{prefix}.{name}": str(value) for name, value in code.items()}
    tags |= {"data.fingerprint": origin["data"]["fingerprint"], saved_view.ORDER_TAG: "0"}
    if best := winner_of(study):
        tags |= {"best_trial": str(best.number), "best_score": shown(best.score(best.objective))}
    tags["verdict"] = study.verdict["sentence"] if study.verdict else ""
    last = max((trial.ended or 0 for trial in trials), default=None)
    return RunView(PARENT, study.name, status, origin["time"], last, tags=tags)


def leaderboard_view(study: Study, trials: list[Trial]) -> str:
    winner, objective = study.best, study.ledger.objective
    pictured = [e for trial in ([winner] if winner else trials[:1]) for e in trial.epochs]
    return saved_view.leaderboard(
        study.origin["time"],
        objective,
        [_column(name) for name in leaderboard.headline_scores(study)],
        leaderboard.searched_fields(study),
        image_step=max((epoch.number for epoch in pictured if epoch.has_samples), default=0),
    )


def _column(score: str) -> str:
    return f"best {heading(score)}"


def _best_scores(trial: Trial) -> dict[str, float]:
    """The UI prints every digit, so each score has a rounded copy for its column.

    Its Compare page opens on a run's first metric, so the objective is there from the start.
    """
    scores = {
        name: value
        for name in (trial.objective, *leaderboard.HEADLINE_SCORES)
        if (value := trial.score(name)) is not None
    }
    return (
        {_column(trial.objective): math.nan}
        | {_column(name): float(shown(value)) for name, value in scores.items()}
        | {f"best_{name}": value for name, value in scores.items() if name != trial.objective}
    )


def _standing(trial: Trial, is_winner: bool) -> str:
    """Text that sorts as the leaderboard does, and that other trials' scores do not change.

    The baseline comes second, since the charts show only the first ten runs.
    """
    if is_winner or trial.label == BASELINE:
        return "1" if is_winner else "2"
    group, epochs, loss = leaderboard.place(trial)
    return f"{3 + group} {999_999 + epochs} {min(1 + loss, 1e6):014.6f}"


def _steps(trial: Trial, folder: Storage) -> list[Step]:
    # MLflow sorts parameters as text, so the searched ones are metrics as well.
    numbers = {k: v for k, v in trial.params.items() if isinstance(v, int | float)}
    steps = [Step(0, trial.started, {f"param/{k}": float(v) for k, v in numbers.items()})]
    best = None
    for epoch in trial.epochs:
        metrics = {f"loss/{name}": value for name, value in epoch.losses.items()}
        metrics |= {"epochs_trained": epoch.number, **epoch.scores}
        if epoch.scores and not epoch.superseded:
            so_far = (score for score in (best, epoch.scores[trial.objective]) if score is not None)
            best = min(so_far, key=functools.partial(as_loss, trial.objective))
            metrics[f"best_{trial.objective}"] = best
        image = functools.partial(folder.read, files.samples(epoch.number))
        steps.append(Step(epoch.number, epoch.time, metrics, image if epoch.has_samples else None))
    return steps
