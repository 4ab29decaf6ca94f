"""A saved view for MLflow's UI, which by default shows no metric or parameter as a column.

The UI keeps views as JSON in experiment tags. The format is private; a browser test checks it.
"""

import json
from typing import Any

KEY = "leaderboard"
TAG = f"mlflow.sharedViewState.{KEY}"
IMAGE_KEY, WINNER_IMAGE_KEY = "validation", "winner and baseline"
ORDER_TAG = "standing"


def link(experiment_id: str) -> str:
    return (
        f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={KEY}"
    )


def leaderboard(
    time: float, curve: str, scores: list[str], params: list[str], image_step: int
) -> str:
    """`curve` is the objective by epoch, and the first of `scores` its best."""
    line = {"metricKey": curve, "selectedMetricKeys": [curve], "xAxisKey": "step", "range": {}}
    parallel = {"selectedParams": params, "selectedMetrics": scores[:1], "showAllRuns": True}
    faces = {"type": "IMAGE", "showRunParams": False}
    sections: dict[str, tuple[int, dict[str, Any]]] = {
        "Settings": (360, {"type": "PARALLEL", **parallel}),
        "Curves": (360, {"type": "LINE", "lineSmoothness": 0, **line}),
        # A card lists its runs from the last up, so the winner needs one of its own.
        "Winner": (440, faces | {"imageKeys": [WINNER_IMAGE_KEY], "step": 0}),
        "Faces": (720, faces | {"imageKeys": [IMAGE_KEY], "step": image_step}),
    }
    widths = {"tags.`state`": 110} | {f"metrics.`{name}`": 120 for name in scores}
    widths["metrics.`epochs_trained`"] = 140
    widths |= {f"params.`{name}`": max(90, 45 + 7 * len(name)) for name in params}
    state = {
        "orderByKey": f"tags.`{ORDER_TAG}`",
        "orderByAsc": True,
        "selectedColumns": list(widths),
        "columnOrder": ["attributes.`Run Name`", *widths],
        "columnWidths": {"attributes.`Run Name`": 280, **widths},
        "isAccordionReordered": True,
        "compareRunSections": [
            {
                "uuid": name,
                "name": name,
                "display": True,
                "isReordered": True,
                "columns": 1,
                "cardHeight": height,
            }
            for name, (height, _) in sections.items()
        ],
        "compareRunCharts": [
            chart | {"uuid": f"{name} chart", "metricSectionId": name}
            for name, (_, chart) in sections.items()
        ],
    }
    return json.dumps(
        {"name": "Leaderboard", "createdAt": int(time * 1e3), "state": json.dumps(state)}
    )
