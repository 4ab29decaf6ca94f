"""A saved view for MLflow's UI, which by default shows no metric or parameter as a column.

The UI keeps views as JSON in experiment tags. The format is private; a browser test checks it.
"""

import json
from typing import Any

KEY = "leaderboard"
TAG = f"mlflow.sharedViewState.{KEY}"
IMAGE_KEY = "validation"


def link(experiment_id: str) -> str:
    return (
        f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={KEY}"
    )


def leaderboard(
    parent_run: str, time: float, score: str, ascending: bool, params: list[str], image_step: int
) -> str:
    best = f"best_{score}"
    charts: list[dict[str, Any]] = [
        {
            "type": "PARALLEL",
            "selectedParams": params,
            "selectedMetrics": [best],
            "showAllRuns": True,
        },
        {
            "type": "LINE",
            "metricKey": score,
            "selectedMetricKeys": [score],
            "xAxisKey": "step",
            "range": {},
            "lineSmoothness": 0,
        },
        {"type": "IMAGE", "imageKeys": [IMAGE_KEY], "step": image_step},
    ]
    columns = [f"metrics.`{best}`", "metrics.`epochs_trained`", "tags.`state`"]
    state = {
        "orderByKey": columns[0],
        "orderByAsc": ascending,
        "selectedColumns": columns + [f"params.`{name}`" for name in params],
        "isAccordionReordered": True,
        "runsExpanded": {parent_run: True},
        "compareRunSections": [
            {
                "uuid": name,
                "name": name,
                "display": True,
                "isReordered": True,
                "columns": 1,
                "cardHeight": height,
            }
            for name, height in (("Scores", 400), ("Faces", 900))
        ],
        "compareRunCharts": [
            chart | {"uuid": chart["type"], "metricSectionId": section}
            for chart, section in zip(charts, ("Scores", "Scores", "Faces"), strict=True)
        ],
    }
    return json.dumps(
        {"name": "Leaderboard", "createdAt": int(time * 1e3), "state": json.dumps(state)}
    )
