"""Replays searches on recorded learning curves: ours against OptunaSearch with ASHAScheduler.

A table is a CSV file with a row a configuration: its fields, then `epoch_1`, `epoch_2` and so on,
lower being better. Each field is searched over its quantiles, and a suggestion trains the nearest
row not yet used. Our trial 0 is the first row. Workers take turns, an epoch each.

`speedup` is the budget at which the stock median first reaches its final score, over the budget at
which our median does. It is null if ours never does.
"""

import argparse
import csv
import functools
import gzip
import itertools
import logging
import math
import multiprocessing
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution
from scipy.stats import rankdata

from benchmarks.timing import print_rows
from hpo.record.ledger import Ledger
from hpo.search.asha import Asha
from hpo.search.director import Director
from hpo.search.plan import Plan, Proposal
from hpo.settings.scheduler import Scheduler
from model.he_cyclegan.method import HECycleGAN
from model.method import Method
from search_spaces.space import Space
from trainables.messages import Epoch, Setback

WORKERS = 4


class Table:
    def __init__(self, path: Path) -> None:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            heading, *rows = csv.reader(file)
        values = np.array([[cell or "nan" for cell in row] for row in rows], dtype=float)
        is_epoch = np.char.startswith(heading, "epoch_")
        self.fields = [name for name in heading if not name.startswith("epoch_")]
        self.points = (rankdata(values[:, ~is_epoch], axis=0) - 0.5) / len(values)
        self.curves, self.epochs = values[:, is_epoch], int(is_epoch.sum())

    def take_nearest(self, params: dict[str, float], used: set[int]) -> np.ndarray:
        distances = np.square(self.points - [params[name] for name in self.fields]).sum(1)
        if len(used) < len(distances):
            distances[list(used)] = np.inf
        used.add(row := int(distances.argmin()))
        return self.curves[row]


class QuantileSpace(Space):
    """The table's fields stand in for the model's."""

    def __init__(self, fields: list[str], seed: int) -> None:
        self.base = HECycleGAN(seed=seed)
        self.distributions = {name: FloatDistribution(0, 1) for name in fields}
        self.conditions = dict.fromkeys(fields, ({}, {}))

    def config(self, params: dict[str, Any]) -> Method:
        return self.base


def our_scores(table: Table, seed: int, scheduler: Scheduler) -> Iterator[float]:
    space, ledger = QuantileSpace(table.fields, seed), Ledger(b"", lambda lines: None)
    ledger.begin("replay", "fid")
    first = Proposal(
        space.base, dict(zip(table.fields, table.points[0].tolist(), strict=True)), "first"
    )
    director = Director(ledger, Plan([first], Asha(scheduler, table.epochs), space, total=10**9))
    running: dict[int, int] = {}
    curves: dict[int, np.ndarray] = {}
    used: set[int] = set()
    for worker in itertools.cycle(range(WORKERS)):
        if worker not in running:
            trial = director.next_trial()
            assert trial
            running[worker] = trial.number
            if trial.number not in curves:
                curves[trial.number] = table.take_nearest(trial.params, used)
        number = running[worker]
        trained = len(ledger.trials[number].epochs)
        score = float(curves[number][trained])
        report = (
            Epoch(trained + 1, scores={"fid": score})
            if math.isfinite(score)
            else Setback("diverged", "")
        )
        if not director.on_report(number, report):
            del running[worker]
        yield score


def stock_scores(table: Table, seed: int) -> Iterator[float]:
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    for name in "ray.tune", "optuna":
        logging.getLogger(name).setLevel(logging.ERROR)
    searcher = OptunaSearch(
        QuantileSpace(table.fields, seed).distributions, "fid", "min", seed=seed
    )
    scheduler: Any = ASHAScheduler(metric="fid", mode="min", max_t=table.epochs)
    running: dict[int, Any] = {}
    used: set[int] = set()
    for turn, worker in enumerate(itertools.cycle(range(WORKERS))):
        if worker not in running:
            curve = table.take_nearest(searcher.suggest(str(turn)) or {}, used)
            running[worker] = types.SimpleNamespace(trial_id=str(turn), curve=curve, trained=0)
            scheduler.on_trial_add(None, running[worker])
        trial = running[worker]
        trial.trained += 1
        result = {"fid": float(trial.curve[trial.trained - 1]), "training_iteration": trial.trained}
        if scheduler.on_trial_result(None, trial, result) == scheduler.STOP:
            scheduler.on_trial_complete(None, running.pop(worker), result)
            searcher.on_trial_complete(trial.trial_id, result)
        else:
            searcher.on_trial_result(trial.trial_id, result)
        yield result["fid"]


def median_best(
    runs: Iterator[Iterator[float]], budget: int, enough: float = -math.inf
) -> np.ndarray:
    """The median over seeds of the best score so far, until it is down to `enough`."""
    best, medians = np.array(np.inf), []
    for scores in itertools.islice(zip(*runs, strict=True), budget):
        best = np.fmin(best, scores)
        medians.append(np.median(best))
        if medians[-1] <= enough:
            break
    return np.array(medians)


def replay(path: Path, seeds: range, trainings: int, scheduler: Scheduler) -> dict[str, Any]:
    table = Table(path)
    budget = trainings * table.epochs
    stock = median_best((stock_scores(table, seed) for seed in seeds), budget)
    ours = median_best(
        (our_scores(table, seed, scheduler) for seed in seeds), 2 * budget, stock[-1]
    )
    stock_epochs = int(np.argmax(stock <= stock[-1])) + 1
    our_epochs = len(ours) if ours[-1] <= stock[-1] else None
    return {
        "task": path.name.split(".")[0],
        "speedup": our_epochs and stock_epochs / our_epochs,
        "score": float(stock[-1]),
        "stock_epochs": stock_epochs,
        "our_epochs": our_epochs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--curves", type=Path, default=Path(__file__).with_name("curves"), metavar="DIR"
    )
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--trainings", type=int, default=10, help="the budget, in full trainings")
    parser.add_argument("--scheduler", default="{}", help='ours, as JSON: {"reduction": 3}')
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    paths = sorted([*options.curves.glob("*.csv"), *options.curves.glob("*.csv.gz")])
    if not paths:
        parser.error(f"there is no .csv or .csv.gz table in {options.curves}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    scheduler = Scheduler.model_validate_json(options.scheduler)
    work = functools.partial(replay, seeds=seeds, trainings=options.trainings, scheduler=scheduler)
    with multiprocessing.get_context("spawn").Pool(
        min(len(paths), multiprocessing.cpu_count())
    ) as pool:
        print_rows(pool.map(work, paths, chunksize=1), options.json)


if __name__ == "__main__":
    main()
