"""The commands that show studies."""

import math
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpo.cli.arguments import WHERE, add_command, named_study
from hpo.cli.output import print_json, write_file
from model.errors import InputError
from model.outputs import signature_of
from model.text import printable

if TYPE_CHECKING:
    from hpo.record.study import Study


def add_commands(commands: Any) -> None:
    summary = "show a study's leaderboard"
    parser = add_command(commands, "status", status, summary, "name", "--json", "--force", *WHERE)
    parser.add_argument(
        "--csv", nargs="?", const="-", metavar="FILE", help="write CSV, or print it"
    )
    parser.add_argument(
        "--curves", nargs="?", const="-", metavar="FILE", help="the same for every epoch"
    )
    summary = "write a study's report as one HTML file"
    add_command(commands, "report", report, summary, "name", "--to", "--force", *WHERE)
    parser = add_command(commands, "ui", ui, "open MLflow on 127.0.0.1", *WHERE)
    parser.add_argument("--port", type=int, default=5000)
    add_command(commands, "sync", sync, "bring MLflow up to date with a study", "name", *WHERE)
    add_command(commands, "list", list_all, "list the studies of a storage", "--json", *WHERE)
    summary = "erase a study, with its runs, faces and models in MLflow"
    parser = add_command(commands, "delete", delete, summary, "name", *WHERE)
    parser.add_argument("--yes", action="store_true", help="do not ask")


def status(options: Namespace) -> None:
    from hpo.results import csv_files, leaderboard, mlflow_links

    if [options.csv == "-", options.curves == "-", options.json].count(True) > 1:
        raise InputError("only one of --json, --csv and --curves can be printed; give it a FILE")
    study = named_study(options)
    for target, as_csv, start in (
        (options.csv, csv_files.leaderboard_csv, csv_files.LEADERBOARD_START),
        (options.curves, csv_files.curves_csv, csv_files.CURVES_START),
    ):
        if target == "-":
            print(as_csv(study), end="")
        elif target:  # The mark tells spreadsheets that it is UTF-8.
            write_file(Path(target), as_csv(study).encode("utf-8-sig"), start, options.force)
    if options.json:
        mlflow_links.follow_move(study)
        print_json(leaderboard.as_json(study))
    elif "-" not in (options.csv, options.curves):
        print_standings(study)


def list_all(options: Namespace) -> None:
    from hpo.results import catalogue

    studies = catalogue.list_studies(options.storage)
    if options.json:
        print_json({"studies": studies})
    elif studies:
        print(catalogue.as_table(studies, _terminal_width()))
    else:
        print(f"There are no studies in {printable(options.storage)}")


def delete(options: Namespace) -> None:
    from hpo.workflows.delete import delete_study

    def agrees(what: str) -> bool:
        print(f"Erase {printable(what)}? [y/N] ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            print(file=sys.stderr)
            raise InputError("nothing was deleted, as there was no answer; --yes does not ask")
        return answer.strip().lower() in ("y", "yes")

    delete_study(options.name, options.storage, lambda what: options.yes or agrees(what))
    print(f"Deleted {printable(options.name)}")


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


def print_standings(study: Study) -> None:
    from hpo.results import leaderboard

    print(leaderboard.as_table(study, _terminal_width()))
    print(f"\n{leaderboard.summary(study)}\n")
    if study.test_scores:
        from hpo.results.variant_table import variant_table

        if table := variant_table(study):
            print(table.markdown())


def _terminal_width() -> float:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
