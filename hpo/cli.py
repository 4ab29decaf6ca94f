"""The command line's grammar. Commands import what they need only when they run."""

import argparse
import contextlib
import errno
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

from infra.environment import configure_libraries
from infra.errors import InfraError, redact
from model.errors import Diverged, InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {redact(message)}; see `{self.prog} --help`\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hpo", description="Hyperparameter studies for HE-CycleGAN.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for key in shared:
            made.add_argument(key, **_SHARED[key])
        return made

    where = "--storage", "--s3-endpoint"
    study = "study", "--data", "--name", "--set", "--dry-run", *where
    command("run", "start, resume or extend a study", *study)
    submit = command("submit", "run a study on a cluster through Ray's job server", *study)
    submit.add_argument("--address", required=True, metavar="URL", help="as in http://head:8265")
    submit.add_argument("--no-wait", action="store_true", help="do not follow the logs")

    status = command("status", "show a study's leaderboard", "name", "--json", *where)
    status.add_argument(
        "--csv", nargs="?", const="-", metavar="FILE", help="write CSV, or print it"
    )
    ui = command("ui", "open MLflow on 127.0.0.1", *where)
    ui.add_argument("--port", type=int, default=5000)
    command("sync", "bring MLflow up to date with a study", "name", *where)
    confirm = command(
        "confirm", "retrain the finalists and score the test set", "name", "--set", "--json", *where
    )
    confirm.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    confirm.add_argument("--finalists", type=int, default=3, metavar="N", help="default: 3")
    command("report", "write a study's report as one HTML file", "name", "--to", *where)

    export = command(
        "export", "write the winner's weights, ONNX and scores", "name", "--to", "--force", *where
    )
    export.add_argument("--trial", type=int, metavar="N", help="another trial than the winner")
    train = command(
        "train",
        "train one configuration without Ray",
        "--data",
        "--set",
        "--to",
        "--force",
        "--s3-endpoint",
    )
    train.add_argument("config", help="an export's config.yaml")
    translate = command(
        "translate", "turn sketches into photos, or back", "export", "--to", "--align"
    )
    translate.add_argument("input", type=Path, help="an image or a folder")
    directions = "sketch-to-photo", "photo-to-sketch"
    translate.add_argument(
        "--direction",
        choices=directions,
        default=directions[0],
        type=lambda text: text.replace("_", "-"),
    )
    translate.add_argument("--native", action="store_true", help="work at each image's own size")
    match = command(
        "match", "rank photos by how well they fit each sketch", "export", "--json", "--align"
    )
    match.add_argument("sketches", type=Path, help="an image or a folder")
    match.add_argument("--gallery", type=Path, required=True, metavar="PHOTOS")
    match.add_argument("--top", type=int, metavar="N", help="default: 5, or all with --json")

    evaluate = command("evaluate", "score generated images against real ones", "--json")
    evaluate.add_argument("generated", type=Path)
    evaluate.add_argument("real", type=Path)
    evaluate.add_argument("--size", type=int, default=256, metavar="N", help="default: 256")
    evaluate.add_argument(
        "--fid-weights", metavar="NAME", help="a timm name, tensorflow, or a file"
    )
    data = command("data", "show what a folder, zip or S3 prefix holds", "--json", "--s3-endpoint")
    data.add_argument("path", help="or demo, or a study file")
    data.add_argument("--align", action="store_true", help="as data.align does")
    data.add_argument(
        "--preview", type=Path, metavar="FILE.png", help="draw the first pairs of each split"
    )
    command("schema", "print the JSON schema of study files")
    return parser


_SHARED: dict[str, dict[str, Any]] = {
    "study": {
        "help": "a YAML file, or a preset: quick, paper, ablation, identity, identity-ablation"
    },
    "name": {"help": "the study's name"},
    "export": {"type": Path, "help": "a folder from `hpo export` or `hpo train`"},
    "--data": {"metavar": "PATH", "help": "a folder, a zip, an s3:// prefix, or demo"},
    "--name": {"help": "default: the file's or preset's name"},
    "--set": {"action": "append", "default": [], "metavar": "KEY=VALUE", "help": "as in trials=24"},
    "--dry-run": {"action": "store_true", "help": "check all, and estimate time and disk"},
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
    "--force": {"action": "store_true", "help": "replace the export of another study"},
}


class _StandardError(logging.Handler):
    """Looks the stream up each time, since the live progress line swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with contextlib.suppress(OSError):  # A full disk under the log must not end a study.
            print(prefix + redact(record.getMessage()), file=sys.stderr, flush=True)


def execute(arguments: list[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if endpoint := getattr(options, "s3_endpoint", None):
        os.environ["AWS_ENDPOINT_URL"] = endpoint
    configure_libraries()
    for package in "hpo", "infra", "model":
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_StandardError()], False
        logger.setLevel(logging.INFO)
    from hpo import commands

    try:
        getattr(commands, options.command)(options)
    except KeyboardInterrupt as stop:
        resumes = options.command in ("run", "confirm", "train")
        print("Stopped." + " The same command resumes." * resumes, file=sys.stderr)
        return 128 + getattr(stop, "signal_number", 2)
    except (InputError, InfraError, Diverged, OSError) as error:
        if isinstance(error, OSError) and not error.filename and error.errno != errno.ENOSPC:
            raise
        print(f"error: {redact(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def main() -> None:
    # Names from Windows archives may be no UTF-8.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = execute()
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    sys.exit(status)
