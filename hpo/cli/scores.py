"""The commands that score."""

import logging
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from hpo.cli.arguments import WHERE, add_command
from hpo.cli.images import add_direction
from hpo.cli.output import print_fields, print_json
from model.errors import InputError
from model.text import printable

logger = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    summary = "retrain the finalists and score the test set"
    shared: tuple[str, ...] = "name", "--set", "--json", "--method", *WHERE
    parser = add_command(commands, "confirm", confirm, summary, *shared)
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--finalists", type=int, default=3, metavar="N", help="default: 3")
    summary = "score generated images against real ones"
    parser = add_command(commands, "evaluate", evaluate, summary, "--json")
    parser.add_argument("generated", type=Path)
    parser.add_argument("real", type=Path)
    _add_protocol_options(parser)
    summary = "write a paper's table and figure for several methods on one test set"
    shared = "--to", "--force", "--json", "--align", "--method", *WHERE
    parser = add_command(commands, "compare", compare, summary, *shared)
    parser.add_argument(
        "entries",
        nargs="+",
        metavar="NAME=ENTRY",
        help="an export, a folder of generated images, a study, or STUDY#baseline, "
        "STUDY#TRIAL or STUDY#VARIANT; the others are tested against the first",
    )
    parser.add_argument("--data", required=True, metavar="PATH", help="data, or a study file")
    add_direction(parser)
    parser.add_argument("--faces", nargs="+", metavar="NAME", help="the figure's test images")
    parser.add_argument(
        "--allow-seen", action="store_true", help="score and mark a model that saw test people"
    )
    _add_protocol_options(parser)


def _add_protocol_options(parser: ArgumentParser) -> None:
    parser.add_argument("--size", default="256", metavar="N|WxH", help="default: 256")
    parser.add_argument("--fid-weights", metavar="NAME", help="a timm name, tensorflow, or a file")


def confirm(options: Namespace) -> None:
    from hpo.results.score_table import score_cell
    from hpo.settings.study_file import parse_changes
    from hpo.workflows.confirm import confirm_study

    changes = parse_changes(options.set)
    verdict = confirm_study(
        options.name, options.storage, options.seeds, options.finalists, changes
    )
    if options.json:
        print_json(verdict)
        return
    print(verdict["sentence"])
    for side in "winner", "baseline":
        number = verdict[side]["trial"]
        if side == "winner" and number == 0:
            continue
        print(f"\n{f'Winner, trial {number},' if number else 'Baseline'} on the test set:")
        for name, interval in verdict[side]["intervals"].items():
            print(f"  {name:13}{score_cell(name, verdict[side][name], interval)}")
    print(f"\nThe 95% intervals cover {verdict['intervals_cover']}.")
    print(f"The protocol is {verdict['protocol']['name']}.")
    print(f"Real against real images has FID {verdict['floor_fid']:.1f}.")


def evaluate(options: Namespace) -> None:
    from model.metrics.evaluation import evaluate_folders
    from model.metrics.protocol import checked_size
    from model.pretrained import INCEPTION

    folders = options.generated.expanduser(), options.real.expanduser()
    scores = evaluate_folders(
        *folders, checked_size(options.size), options.fid_weights or INCEPTION
    )
    if options.json:
        print_json(scores)
        return
    protocol = scores.pop("protocol")
    print_fields({k: "no pairs" if v is None else f"{v:.4f}" for k, v in scores.items()} | protocol)


def compare(options: Namespace) -> None:
    entries: dict[str, str] = {}
    for written in options.entries:
        name, _, place = written.partition("=")
        if not (name.strip() and place):
            raise InputError(f"{written} is no NAME=ENTRY, such as Ours=export")
        if name in entries:
            raise InputError(f"two entries are called {name}; give each a name of its own")
        entries[name] = place

    from hpo.results.comparison import FILES, scores_table
    from hpo.results.text_table import text_table
    from hpo.workflows import compare as workflow
    from model.pretrained import INCEPTION

    passed_on = "storage", "size", "direction", "faces", "align", "allow_seen", "force"
    result = workflow.compare(
        entries,
        options.data,
        options.to,
        fid_weights=options.fid_weights or INCEPTION,
        **{name: getattr(options, name) for name in passed_on},
    )
    logger.info("Wrote %s to %s", ", ".join(FILES), options.to)
    if options.json:
        print_json(result)
        return
    table = scores_table(result)
    print(text_table(list(zip(*table.rows, strict=True)), shutil.get_terminal_size().columns))
    print(f"\n{printable(table.caption)}")
