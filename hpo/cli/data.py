"""The command that shows data."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from hpo.cli.arguments import add_command
from hpo.cli.output import print_fields, print_json, write_file
from model.outputs import signature_of


def add_commands(commands: Any) -> None:
    summary = "show what a folder, an archive or an S3 prefix holds"
    parser = add_command(commands, "data", data, summary, "--json", "--force", "--s3-endpoint")
    parser.add_argument("path", help="or demo, or a study file")
    parser.add_argument("--align", action="store_true", help="as data.align does")
    parser.add_argument(
        "--preview", type=Path, metavar="FILE.png", help="draw the first pairs of each split"
    )


def data(options: Namespace) -> None:
    from hpo.workflows import data as data_summary

    dataset = data_summary.load(options.path, options.align)
    if options.preview:
        write_file(
            options.preview, data_summary.preview(dataset), signature_of("data"), options.force
        )
    if options.json:
        print_json(data_summary.as_json(dataset))
    else:
        print_fields(data_summary.as_fields(dataset))
