"""The options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from search_spaces import PRESETS

if TYPE_CHECKING:
    from hpo.record.study import Study

Handler = Callable[[argparse.Namespace], None]
WHERE = "--storage", "--s3-endpoint"

_SHARED: dict[str, dict[str, Any]] = {
    "study": {"help": f"a YAML file, or a preset: {', '.join(PRESETS)}"},
    "name": {"help": "the study's name"},
    "export": {"type": Path, "help": "a folder from `hpo export` or `hpo train`"},
    "--data": {"metavar": "PATH", "help": "a folder, an archive, an s3:// prefix, or demo"},
    "--name": {"help": "default: the file's or preset's name"},
    "--set": {"action": "append", "default": [], "metavar": "KEY=VALUE", "help": "as in trials=24"},
    "--dry-run": {"action": "store_true", "help": "check all, and estimate time and disk"},
    "--method": {
        "action": "append",
        "default": [],
        "metavar": "MODULE:NAME",
        "help": "import your own method, if the study trained one",
    },
    "--storage": {
        "default": "./studies",
        "metavar": "DIR|s3://BUCKET/PREFIX",
        "help": "default: ./studies",
    },
    "--s3-endpoint": {
        "metavar": "URL",
        "help": "an S3-compatible server; default: AWS_ENDPOINT_URL",
    },
    "--align": {
        "action": argparse.BooleanOptionalAction,
        "help": "find and crop each face first; default: as in training",
    },
    "--json": {"action": "store_true", "help": "print JSON alone"},
    "--to": {"type": Path, "required": True, "metavar": "PATH"},
    "--force": {"action": "store_true", "help": "replace what this command did not write"},
}


def add_command(
    commands: Any, name: str, handler: Handler, summary: str, *shared: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    for key in shared:
        parser.add_argument(key, **_SHARED[key])
    return parser


def named_study(options: argparse.Namespace) -> Study:
    from hpo.record.study import open_study

    return open_study(options.name, options.storage)
