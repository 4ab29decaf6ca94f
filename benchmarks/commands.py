"""The time and peak memory of each command, at the usual size and at about ten times it.

A command whose processes together pass the memory cap is ended, and the benchmark with it.
"""

import argparse
import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks.command_inputs import SCAN_SIDE, write_copies, write_gallery
from benchmarks.timing import print_rows
from trainables import ROOT

SHORT = "--set trials=2 --set epochs=1"
ON_IMAGES = {
    "data": "data {0}",
    "run": f"run quick --data {{0}} --name {{0}} {SHORT}",
    "confirm": "confirm {0} --seeds 2 --finalists 1",
    "export": "export {0} --to {0}-export",
    "train": "train {0}-export/config.yaml --data {0} --to {0}-trained",
    "translate": "translate usual-export {0}/test/sketches --to {0}-photos",
    "evaluate": "evaluate {0}/test/sketches {0}/test/photos --size 64",
    "match": "match usual-export {0}/test/sketches --gallery {0}/test/photos --json",
}
ON_LEDGERS = {
    "status": "status {0}",
    "report": "report {0} --to {0}.html",
    "sync": "sync {0}",
}
CASES = {
    **{f"{verb} usual": line.format("usual") for verb, line in (ON_IMAGES | ON_LEDGERS).items()},
    "match --align usual": ON_IMAGES["match"].format("usual") + " --align",
    **{f"{verb} many": line.format("many") for verb, line in ON_IMAGES.items()},
    # A study works on its own small copies, so the other commands never see a scan.
    **{
        f"{v} scans": ON_IMAGES[v].format("scans")
        for v in ("data", "run", "translate", "evaluate", "match")
    },
    "match --align scans": ON_IMAGES["match"].format("scans") + " --align",
    "match gallery": "match usual-export usual/test/sketches --gallery gallery --json",
    **{f"{verb} trials": line.format("driver-1000") for verb, line in ON_LEDGERS.items()},
}


def write_inputs(data: Path, folder: Path) -> None:
    write_copies(data, folder / "usual", 1)
    write_copies(data, folder / "many", 10)
    write_copies(data, folder / "scans", 1, SCAN_SIDE)
    write_gallery(folder / "many/test/photos", folder / "gallery", 10_000)
    driver = "benchmarks.driver", "--trials", "1000", "--storage", str(folder / "studies")
    subprocess.run([sys.executable, "-m", *driver], check=True, stdout=subprocess.DEVNULL)


def timed(line: str, folder: Path, cap_gib: float, checkout: Path = ROOT) -> dict[str, Any]:
    """Another release's checkout runs in its own `.venv`, with the libraries it was made for."""
    python = sys.executable if checkout == ROOT else checkout / ".venv/bin/python"
    command, peak = [python, "-m", "hpo", *shlex.split(line)], 0.0
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = psutil.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=log
        )
        while process.poll() is None and peak <= cap_gib:
            with contextlib.suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                if len(family) == 1:
                    used, pause = process.memory_info().rss, 0.02
                else:  # Shared libraries count once, which is slow to read.
                    used, pause = sum(member.memory_full_info().pss for member in family), 2
                peak = max(peak, used / 2**30)
                process.wait(pause)
        seconds = time.perf_counter() - started
        if peak > cap_gib:
            process.terminate()
        if process.wait() or peak > cap_gib:
            log.seek(0)
            sys.exit(f"hpo {line} failed, with a peak of {peak:.1f} GiB:\n{log.read()}")
    return {"seconds": seconds, "peak_gib": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="paired, with a test set")
    parser.add_argument("--scratch", type=Path, required=True, help="a new folder, which is kept")
    parser.add_argument("--cap-gib", type=float, default=4)
    parser.add_argument(
        "--only", nargs="+", choices=CASES, metavar="CASE", help="as in 'data many'"
    )
    options = parser.parse_args()
    folder = options.scratch.resolve()
    if not folder.exists():
        write_inputs(options.data, folder)
    for case in options.only or CASES:
        print_rows([{"case": case} | timed(CASES[case], folder, options.cap_gib)], as_json=False)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
