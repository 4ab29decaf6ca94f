"""The leaderboard and the learning curves as CSV."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from hpo.record.study import Study
from hpo.results.leaderboard import all_scores, in_order
from hpo.results.score_table import csv_cell

LEADERBOARD_START, CURVES_START = "number,label,state,reason,", "trial,label,epoch"


def leaderboard_csv(study: Study) -> str:
    scores, rows = all_scores(study), []
    for trial in in_order(study):
        row = {name: getattr(trial, name) for name in ("number", "label", "state", "reason")}
        row |= {"epochs": len(trial.epochs), **{name: trial.score(name) for name in scores}}
        fields = {name: value for name, value in trial.config.items() if name != "epochs"}
        rows.append(row | {f"model.{k}" if k in row else k: value for k, value in fields.items()})
    return _as_csv([*LEADERBOARD_START.split(",")[:-1], "epochs", *scores], rows)


def curves_csv(study: Study) -> str:
    return _as_csv([*CURVES_START.split(","), study.ledger.objective], study.curves())


def _as_csv(first_columns: Iterable[str], rows: list[dict[str, Any]]) -> str:
    names = list(dict.fromkeys([*first_columns, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    return csv_cell(value) if isinstance(value, str) else value
