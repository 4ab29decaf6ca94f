"""Wall time to one validation FID: stock Tune, Optuna and MLflow glue, and then `hpo run`.

The stock side runs the study's trials through OptunaSearch, ASHAScheduler and the MLflow callback.
Its best score is the target. Ours gets the same space and at most the time that the stock side took
to first reach it. It runs twice: as shipped, and without the study's guesses, which the stock side
lacks. All clocks start before their process does.
"""

import argparse
import functools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.timing import print_rows
from hpo.record.study import open_study
from hpo.search.sampler import ask
from hpo.settings.study_file import load_config
from infra.environment import configure_libraries
from model.errors import InputError
from search_spaces.space import Space

STOCK_REDUCTION = 4  # ASHAScheduler's default. Its first rung is epoch 1.


def define(space: Space, trial: Any) -> None:
    space.draw(functools.partial(ask, trial))


def run_stock(study: str, data: str, seed: int, folder: str) -> list[tuple[float, float]]:
    """Each report's time and FID."""
    configure_libraries()
    for name in [name for name in os.environ if name.startswith("TUNE_")]:
        del os.environ[name]
    os.chdir(folder)  # The stock callback writes beside the working directory.
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent.parent)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    from benchmarks.stock_trial import train_and_report
    from infra.deploy import cluster
    from model.data.loading import load_dataset

    config = load_config(study, {"seed": seed}, data)
    dataset = load_dataset(config.data, config.base.image_size)
    space, reports = config.search_space(dataset.train.fully_paired), []

    class Clock(tune.Callback):
        def on_trial_result(
            self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
        ) -> None:
            reports.append((time.time(), result["fid"]))

    # As ours does, it scores at its scheduler's rungs and as often as the study asks.
    scored = {*range(0, config.epochs, config.score_every), config.epochs}
    scored |= {STOCK_REDUCTION**rung for rung in range(config.epochs.bit_length())}
    with cluster.connected():
        tune.Tuner(
            tune.with_parameters(train_and_report, base=config.base, data=dataset, scored=scored),
            tune_config=tune.TuneConfig(
                metric="fid",
                mode="min",
                search_alg=OptunaSearch(functools.partial(define, space), "fid", "min", seed=seed),
                scheduler=ASHAScheduler("epoch", max_t=config.epochs),
                num_samples=config.trials,
                max_concurrent_trials=int(ray.cluster_resources()["CPU"]),
            ),
            run_config=tune.RunConfig(
                storage_path=folder,
                verbose=0,
                callbacks=[
                    Clock(),
                    MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="stock"),
                ],
            ),
        ).fit()
    return reports


def run_ours(
    study: str, data: str, seed: int, folder: str, target: float, limit: float, guesses: bool
) -> tuple[float | None, float]:
    """Seconds to the target, if it was reached within `limit`, and the best FID by then."""
    changes = [f"seed={seed}", "trials=1000"]
    changes += [] if guesses else ["guesses=null"]
    command = [sys.executable, "-m", "hpo", "run", study, "--data", data, "--name", "ours"]
    command += ["--storage", folder, *(f"--set={change}" for change in changes)]
    started, best = time.time(), float("inf")
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        try:
            while process.poll() is None and time.time() - started < limit:
                time.sleep(2)
                try:
                    epochs = [
                        e
                        for trial in open_study("ours", folder).trials
                        for e in trial.epochs
                        if e.scores
                    ]
                except InputError:
                    continue
                best = min([best, *(epoch.scores["fid"] for epoch in epochs)])
                if best <= target:
                    return min(e.time for e in epochs if e.scores["fid"] <= target) - started, best
            return None, best
        finally:
            process.send_signal(signal.SIGINT)


def compare(study: str, data: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.time()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as stock:
            reports = stock.submit(run_stock, study, data, seed, folder).result()
        reached, target = min(reports, key=lambda report: report[1])
        whole = reports[-1][0] - started
    row: dict[str, Any] = {
        "seed": seed,
        "stock_fid": target,
        "stock_s": whole,
        "stock_reached_s": reached - started,
    }
    for name, guesses in ("ours", True), ("no_guess", False):
        print(json.dumps(row), file=sys.stderr)  # A seed may take an hour.
        with tempfile.TemporaryDirectory() as folder:
            seconds, best = run_ours(study, data, seed, folder, target, reached - started, guesses)
        row |= {
            f"{name}_fid": best,
            f"{name}_s": seconds,
            f"{name}_speedup": seconds and (reached - started) / seconds,
        }
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--study", default="quick")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    rows = []
    for seed in options.seeds:
        rows.append(compare(options.study, str(options.data.resolve()), seed))
        print(json.dumps(rows[-1]), file=sys.stderr)
    print_rows(rows, options.json)


if __name__ == "__main__":
    main()
