"""The driver's time a report and its memory, with trials that take no time.

`report_ms` runs from a report's arrival to the decision, with the ledger's write to disk.
`loop_ms` is all processor time of the control loop, Tune's and the sampler's too, over the reports.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from benchmarks.timing import print_rows
from infra.environment import configure_libraries


def measure(trials: int, storage: str) -> dict[str, Any]:
    configure_libraries()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent.parent)
    from benchmarks.instant_trial import InstantTrainable
    from hpo.engine.placement import Placement
    from hpo.engine.trials import run_trials
    from hpo.engine.tune_adapter import run_tuner
    from hpo.record.study import claimed, open_root
    from hpo.search.director import Director
    from hpo.settings.study_file import load_config
    from hpo.workflows import preparation
    from hpo.workflows.checks import check
    from infra.deploy import cluster

    class TimedDirector(Director):
        seconds = 0.0

        def on_report(self, number: int, report: Any) -> bool:
            started = time.perf_counter()
            going = super().on_report(number, report)
            self.seconds += time.perf_counter() - started
            return going

    config = load_config("quick", {"trials": trials}, "demo", f"driver-{trials}")
    checked, process = check(config, storage), psutil.Process()
    taken: dict[str, float] = {}

    def engine(director: Director, assign: Any) -> None:
        before, started = process.memory_info().rss, time.thread_time()
        run_tuner(director, assign, InstantTrainable, Placement(cpus=1, gpus=0), lambda *_: 2)
        taken.update(loop=time.thread_time() - started, grown=process.memory_info().rss - before)

    with cluster.connected(), claimed(open_root(storage), config.name) as study:
        preparation.begin_study(study, checked)
        director = TimedDirector(study.ledger, checked.plan)
        run_trials(study, director, preparation.study_inputs(study, []), config.keep, engine)
    return {
        "trials": trials,
        "reports": director.spending.epoch_count,
        "report_ms": 1e3 * director.seconds / director.spending.epoch_count,
        "loop_ms": 1e3 * taken["loop"] / director.spending.epoch_count,
        "memory_mib": process.memory_info().rss / 2**20,
        "grown_mib": taken["grown"] / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 1000])
    parser.add_argument(
        "--storage", help="keeps the studies, as driver-N; default: a scratch folder"
    )
    parser.add_argument("--json", action="store_true")
    options, rows = parser.parse_args(), []
    for trials in options.trials:
        fresh_process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as scratch, fresh_process:
            rows.append(fresh_process.submit(measure, trials, options.storage or scratch).result())
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()
