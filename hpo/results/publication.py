"""Writes a finished study's results into its folder, from where MLflow takes them too."""

from hpo.record.study import Study
from hpo.results import leaderboard

FOLDER = "results"


def publish(study: Study) -> None:
    folder = study.storage.child(FOLDER)
    if study.is_published and folder.exists("report.html"):
        return
    from hpo.results.configuration import as_yaml
    from hpo.results.report import pictures, report_html
    from hpo.results.variant_table import variant_table

    assert study.best
    ended = Study(study.root, study.name, study.ledger, live=False)
    drawn = pictures(ended)
    texts = {
        "leaderboard.csv": leaderboard.as_csv(ended),
        "best.yaml": as_yaml(ended, study.best),
        "report.html": report_html(ended, drawn),
    }
    if table := variant_table(ended):
        texts |= {"table.md": table.markdown(), "table.tex": table.latex()}
    for name, png in drawn.items():
        folder.write(f"{name}.png", png)
    for name, text in texts.items():
        folder.write(name, text.encode())
    study.ledger.note("published", study.outcome)
