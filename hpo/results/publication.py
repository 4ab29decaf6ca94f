"""Writes a finished study's results into its folder, from where MLflow takes them too."""

import re

from hpo.record.study import Study
from hpo.results.csv_files import curves_csv, leaderboard_csv
from hpo.results.trained import store_graphs

FOLDER, BEST = "results", "best.yaml"

_PICTURE = re.compile(
    r"(faces|winner|worst|edges|curves|cmc|trade-off|cost|importance|early|pair|settings-\d+"
    r"|alpha-beta|parts)\.png"  # The last two are those of 0.2.0.
)


def is_picture(name: str) -> bool:
    """One of ours, which would mislead once it is no longer drawn."""
    return bool(_PICTURE.fullmatch(name))


def publish(study: Study) -> None:
    folder = study.storage.child(FOLDER)
    if study.is_published and all(map(folder.exists, ("report.html", "leaderboard.csv", BEST))):
        return
    from hpo.results.configuration import as_yaml
    from hpo.results.report import pictures, report_html
    from hpo.results.variant_table import variant_table

    assert study.best
    ended = Study(study.root, study.name, study.ledger, live=False)
    store_graphs(ended)
    drawn = pictures(ended)
    texts = {
        "leaderboard.csv": leaderboard_csv(ended),
        "curves.csv": curves_csv(ended),
        BEST: as_yaml(ended, study.best),
        "report.html": report_html(ended, drawn),
    }
    if table := variant_table(ended):
        texts |= {"table.md": table.markdown(), "table.tex": table.latex()}
    contents = {f"{name}.png": png for name, png in drawn.items()}
    folder.delete([name for name in folder.sizes() if is_picture(name) and name not in contents])
    for name, content in (contents | {k: text.encode() for k, text in texts.items()}).items():
        folder.write(name, content)
    study.ledger.note("published", study.outcome)
