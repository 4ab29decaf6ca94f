"""`hpo confirm` of an earlier release against this one, on the same data and machine."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.command_inputs import write_copies
from benchmarks.commands import ON_IMAGES, timed
from benchmarks.timing import print_rows
from trainables import ROOT

CAP_GIB = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--earlier", type=Path, required=True, help="that release's checkout, with its own .venv"
    )
    parser.add_argument("--data", type=Path, required=True, help="paired, with a test set")
    parser.add_argument("--copies", type=int, default=1, help="of each pair")
    parser.add_argument("--json", action="store_true")
    options, seconds = parser.parse_args(), {}
    for name, source in ("earlier_s", options.earlier.resolve()), ("now_s", ROOT):
        with tempfile.TemporaryDirectory() as scratch:
            write_copies(options.data, Path(scratch, "faces"), options.copies)
            for command in "run", "confirm":
                measured = timed(ON_IMAGES[command].format("faces"), Path(scratch), CAP_GIB, source)
        seconds[name] = measured["seconds"]
    print_rows([seconds | {"ratio": seconds["now_s"] / seconds["earlier_s"]}], options.json)


if __name__ == "__main__":
    main()
