"""One HTML page about a study, which needs no other file and no network."""

import base64
import collections

from hpo.engine.progress import duration
from hpo.record.study import Study
from hpo.results import analysis, effects, leaderboard
from hpo.results.chart_style import as_png
from hpo.results.faces import draw_faces
from hpo.results.plots import WAYS, score_figures
from hpo.results.setting_plots import setting_figures
from hpo.results.templating import render
from hpo.results.variant_table import variant_table

LISTED_TRIALS = 1000


def pictures(study: Study) -> dict[str, bytes]:
    figures = score_figures(study) | setting_figures(study)
    return draw_faces(study) | {name: as_png(figure) for name, figure in figures.items() if figure}


def report_html(study: Study, drawn: dict[str, bytes]) -> str:
    compute, trials = analysis.compute(study), leaderboard.in_order(study)
    return render(
        "report.html",
        study=study,
        best=study.best,
        summary=leaderboard.summary(study).replace("`", ""),
        states=collections.Counter(trial.state for trial in study.trials),
        trials=[t for index, t in enumerate(trials) if index < LISTED_TRIALS or t.number == 0],
        scores=leaderboard.headline_scores(study),
        pictures={name: base64.b64encode(png).decode() for name, png in drawn.items()},
        edge_warnings=analysis.values_at_edges(study),
        fixed_differences=analysis.fixed_differences(study),
        pairing=analysis.pairing(study),
        final=effects.final_effects(study),
        fewest_trials=effects.FEWEST_TRIALS,
        ways=WAYS,
        compute=compute,
        worker_time=duration(compute.worker_seconds),
        table=variant_table(study),
    )
