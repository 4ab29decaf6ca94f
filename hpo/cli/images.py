"""The commands that use an export."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from hpo.cli.arguments import add_command
from hpo.cli.output import print_fields, print_json
from model.errors import InputError

logger = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    summary = "turn sketches into photos, or back"
    shared = "export", "--to", "--force", "--align"
    parser = add_command(commands, "translate", translate, summary, *shared)
    parser.add_argument("input", type=Path, help="an image or a folder")
    add_direction(parser)
    parser.add_argument("--native", action="store_true", help="work at each image's own size")
    summary = "rank photos by how well they fit each sketch"
    parser = add_command(commands, "match", match, summary, "export", "--json", "--align")
    parser.add_argument("sketches", type=Path, help="an image or a folder")
    parser.add_argument("--gallery", type=Path, required=True, metavar="PHOTOS")
    parser.add_argument("--top", type=int, metavar="N", help="default: 5, or all with --json")


def add_direction(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--direction",
        choices=("sketch-to-photo", "photo-to-sketch"),
        help="default: the one that was scored",
        type=lambda text: text.replace("_", "-"),
    )


def translate(options: Namespace) -> None:
    from model.inference.translator import Translator

    translator = Translator(options.export, options.align)
    written, problems = translator.translate_files(
        options.input, options.to, options.direction, options.native, options.force
    )
    for problem in problems:
        logger.warning("%s", problem)
    print(f"Wrote {written} images to {options.to}")
    if problems:
        raise InputError(f"{len(problems)} of {written + len(problems)} images were not translated")


def match(options: Namespace) -> None:
    from model.inference.translator import Translator
    from model.recognition.gallery import match_files
    from model.recognition.matching import RANKS

    top = 5 if options.top is None and not options.json else options.top
    folders = options.sketches.expanduser(), options.gallery.expanduser()
    matches = match_files(Translator(options.export, options.align), *folders, top)
    for problem in matches.problems:
        logger.warning("%s", problem)
    if options.json:
        print_json({"matches": matches.ranked, **matches.scores})
    else:
        print_fields({sketch: ", ".join(photos) for sketch, photos in matches.ranked.items()})
        if matches.scores:
            shares = (f"rank-{rank} {matches.scores[f'rank{rank}']:.1%}" for rank in RANKS)
            print(f"\nGoing by the files' names: {', '.join(shares)}.")
        print("\nA match is a research measurement and identifies nobody.")
    if matches.problems:
        raise InputError(f"{len(matches.problems)} images were left out")
