"""The command line. Commands import what they need only when they run."""

import argparse
import contextlib
import errno
import logging
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from hpo.cli import control, data, images, results, scores, studies
from infra.environment import configure_libraries
from infra.errors import InfraError, redact
from model.errors import Diverged, InputError
from model.text import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {redact(message)}; see `{self.prog} --help`\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hpo", description="Hyperparameter studies for HE-CycleGAN.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for group in studies, scores, results, control, images, data:
        group.add_commands(commands)
    return parser


class _StandardError(logging.Handler):
    """Looks the stream up each time, since the live progress line swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with contextlib.suppress(OSError):  # A full disk under the log must not end a study.
            lines = map(printable, redact(record.getMessage()).split("\n"))
            print(prefix + "\n".join(lines), file=sys.stderr, flush=True)


def execute(arguments: list[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if endpoint := getattr(options, "s3_endpoint", None):
        os.environ["AWS_ENDPOINT_URL"] = endpoint
    configure_libraries()
    for package in "hpo", "infra", "model", "trainables":
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_StandardError()], False
        logger.setLevel(logging.INFO)
    try:
        for method in getattr(options, "method", []):
            from model.method_import import import_method

            import_method(method, [Path.cwd()])
        options.handler(options)
    except KeyboardInterrupt as stop:
        resumes = options.command in ("run", "confirm", "train")
        print("Stopped." + " The same command resumes." * resumes, file=sys.stderr)
        return 128 + getattr(stop, "signal_number", 2)
    except (InputError, InfraError, Diverged, OSError) as error:
        if isinstance(error, OSError) and not error.filename and error.errno != errno.ENOSPC:
            raise
        print(f"error: {printable(redact(str(error)))}", file=sys.stderr)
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
