"""The commands that score."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from hpo.cli.arguments import WHERE, add_command
from hpo.cli.output import print_fields, print_json


def add_commands(commands: Any) -> None:
    summary = "retrain the finalists and score the test set"
    shared = "name", "--set", "--json", "--method", *WHERE
    parser = add_command(commands, "confirm", confirm, summary, *shared)
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--finalists", type=int, default=3, metavar="N", help="default: 3")
    summary = "score generated images against real ones"
    parser = add_command(commands, "evaluate", evaluate, summary, "--json")
    parser.add_argument("generated", type=Path)
    parser.add_argument("real", type=Path)
    parser.add_argument("--size", default="256", metavar="N|WxH", help="default: 256")
    parser.add_argument("--fid-weights", metavar="NAME", help="a timm name, tensorflow, or a file")


def confirm(options: Namespace) -> None:
    from hpo.results.leaderboard import shown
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
        for name, (low, high) in verdict[side]["intervals"].items():
            print(f"  {name:13}{shown(verdict[side][name]):9}({shown(low)} to {shown(high)})")
    print(f"\nReal against real images has FID {shown(verdict['floor_fid'])}.")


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
