"""One HTML page about a study, which needs no other file and no network."""

import base64
import collections

from hpo.engine.progress import duration
from hpo.record.study import Study
from hpo.results import analysis, leaderboard
from hpo.results.faces import draw_faces
from hpo.results.plots import draw_all
from hpo.results.templating import render
from hpo.results.variant_table import variant_table

LISTED_TRIALS = 1000


def pictures(study: Study) -> dict[str, bytes]:
    return draw_faces(study) | draw_all(study)


def report_html(study: Study, drawn: dict[str, bytes]) -> str:
    compute = analysis.compute(study)
    return render(
        "report.html",
        study=study,
        summary=leaderboard.summary(study).replace("`", ""),
        states=collections.Counter(trial.state for trial in study.trials),
        trials=leaderboard.in_order(study)[:LISTED_TRIALS],
        pictures={name: base64.b64encode(png).decode() for name, png in drawn.items()},
        edge_warnings=analysis.values_at_edges(study),
        compute=compute,
        worker_time=duration(compute.worker_seconds),
        table=variant_table(study),
    )
