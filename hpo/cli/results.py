"""The commands that show studies."""

import math
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpo.cli.arguments import WHERE, add_command, named_study
from hpo.cli.output import print_json, write_file
from model.outputs import signature_of

if TYPE_CHECKING:
    from hpo.record.study import Study


def add_commands(commands: Any) -> None:
    summary = "show a study's leaderboard"
    parser = add_command(commands, "status", status, summary, "name", "--json", "--force", *WHERE)
    parser.add_argument(
        "--csv", nargs="?", const="-", metavar="FILE", help="write CSV, or print it"
    )
    summary = "write a study's report as one HTML file"
    add_command(commands, "report", report, summary, "name", "--to", "--force", *WHERE)
    parser = add_command(commands, "ui", ui, "open MLflow on 127.0.0.1", *WHERE)
    parser.add_argument("--port", type=int, default=5000)
    add_command(commands, "sync", sync, "bring MLflow up to date with a study", "name", *WHERE)


def status(options: Namespace) -> None:
    from hpo.results import leaderboard

    study = named_study(options)
    if options.csv not in (None, "-"):  # The mark tells spreadsheets that it is UTF-8.
        content = leaderboard.as_csv(study).encode("utf-8-sig")
        write_file(Path(options.csv), content, "number,label,state,reason,", options.force)
    if options.json:
        print_json(leaderboard.as_json(study))
    elif options.csv == "-":
        print(leaderboard.as_csv(study), end="")
    else:
        print_standings(study)


def report(options: Namespace) -> None:
    study = named_study(options)
    from hpo.results.report import pictures, report_html

    page = report_html(study, pictures(study)).encode()
    write_file(options.to, page, signature_of("report"), options.force)


def ui(options: Namespace) -> None:
    from hpo.workflows.ui import serve_ui

    serve_ui(options.storage, options.port)


def sync(options: Namespace) -> None:
    from hpo.workflows.ui import sync_study

    sync_study(options.name, options.storage)


def print_standings(study: "Study") -> None:
    from hpo.results import leaderboard

    print(leaderboard.as_table(study, _terminal_width()))
    print(f"\n{leaderboard.summary(study)}\n")
    if study.test_scores:
        from hpo.results.variant_table import variant_table

        if table := variant_table(study):
            print(table.markdown())


def _terminal_width() -> float:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
