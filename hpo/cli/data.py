"""The command that shows data."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from hpo.cli.arguments import add_command
from hpo.cli.output import print_fields, print_json, write_file
from model.outputs import check_replaceable, signature_of

logger = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    summary = "show what a folder, an archive or an S3 prefix holds"
    parser = add_command(commands, "data", data, summary, "--json", "--force", "--s3-endpoint")
    parser.add_argument("path", help="or demo, or a study file")
    parser.add_argument("--align", action="store_true", default=None, help="as data.align does")
    parser.add_argument("--pairs", metavar="FILE.csv", help="a list of pairs, as data.pairs")
    parser.add_argument("--a-is", choices=("sketch", "photo"), help="as data.a_is")
    parser.add_argument(
        "--preview", type=Path, metavar="FILE.png", help="draw the first pairs of each split"
    )
    parser.add_argument(
        "--to", type=Path, metavar="DIR", help="write the split there in CycleGAN's layout"
    )


def data(options: Namespace) -> None:
    from hpo.workflows import data as data_summary
    from hpo.workflows import study_data

    settings = {name: getattr(options, name) for name in ("align", "pairs", "a_is")}
    signature = signature_of("data")
    if options.preview:
        check_replaceable(options.preview.expanduser(), signature, options.force)
    with data_summary.opened(options.path, **settings) as dataset:
        if options.to:
            data_summary.write_split(dataset, options.path, options.to.expanduser(), options.force)
    if options.preview:
        write_file(options.preview, data_summary.preview(dataset), signature, options.force)
    if options.json:
        study_data.announce(dataset)
        print_json(data_summary.as_json(dataset))
    else:
        print_fields(data_summary.as_fields(dataset))
        if study_data.nothing_pairs(dataset):
            logger.warning(study_data.NOTHING_PAIRS)
