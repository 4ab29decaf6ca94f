"""Lets Ray Tune run what the director hands out.

Each stretch of a trial between pauses is a Tune trial of its own. A promotion, a retry and a resume
are then one thing, and Tune holds no state that a crash could lose.
"""

import contextlib
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from hpo.engine.placement import Placement
from hpo.engine.trials import Assign
from hpo.engine.worker_errors import kills_end_one_trial, report_error
from hpo.search.director import Director
from infra import stopping
from infra.environment import default_variables, log_level

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_COUNTS = 1.0
# The ledger is the record, so Tune keeps none and leaves signals and output to us.
TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}

CountSlots = Callable[[int, bool], int]
"""How many trials may run, from how many are wanted and whether all that Tune has are waiting."""


class LedgerSearcher(Searcher):
    """Limits concurrency itself: Tune's limiter would ask for no promotion while it waits."""

    def __init__(
        self, director: Director, assign: Assign, placement: Placement, count_slots: CountSlots
    ) -> None:
        super().__init__()
        self.placement = placement
        self.director, self.assign, self.count_slots = director, assign, count_slots
        self.numbers: dict[str, int] = {}
        self.error: Exception | None = None
        self.slots, self.next_count, self.is_starved = 0, 0.0, False

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:  # type: ignore[override]
        """A trial is drawn only when a node has room, so that it knows all results until then."""
        director = self.director
        self.take_turn()  # With nothing running, Tune calls only this.
        trial = director.next_trial() if len(director.active) < self.slots else None
        if trial is None:
            return None if director.active or director.has_work() else Searcher.FINISHED
        self.numbers[trial_id] = trial.number
        return {"assignment": self.assign(trial)}

    def take_turn(self) -> None:
        """What the control loop owes to others, at a place where it is safe to stop."""
        if self.error:
            raise self.error
        stopping.raise_if_requested()
        if time.monotonic() >= self.next_count:
            self.director.tick()
            before, wanted = self.slots, self.director.trials_wanted()
            self.slots = self.count_slots(wanted, self.is_starved and bool(self.director.active))
            if self.slots not in (0, before):
                trials = "1 trial" if self.slots == 1 else f"{self.slots} trials"
                logger.info("Up to %s at once, each on %s", trials, self.placement)
            self.next_count = time.monotonic() + SECONDS_BETWEEN_COUNTS

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """The scheduler has already told the director."""

    def save_to_dir(self, *_: Any, **__: Any) -> None:
        """The ledger is the state."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, ()  # Tune pickles both classes into snapshots that we never read.


class LedgerScheduler(FIFOScheduler):
    def __init__(self, searcher: LedgerSearcher) -> None:
        super().__init__()
        self.searcher, self.director, self.numbers = searcher, searcher.director, searcher.numbers

    def on_trial_result(
        self, tune_controller: Any, trial: TuneTrial, result: dict[str, Any]
    ) -> str:
        with self._keeping_errors():
            if self.director.on_report(self.numbers[trial.trial_id], result.pop("report")):
                return self.CONTINUE
        return self.STOP

    def on_trial_error(self, tune_controller: Any, trial: TuneTrial) -> None:
        # Tune passes no error here, but has just written it to the driver's disk.
        with self._keeping_errors():
            error = Path(trial.error_file).read_text()
            report_error(self.director, self.numbers[trial.trial_id], error)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials by itself. It calls this every turn."""
        states = {trial.status for trial in tune_controller.get_live_trials()}
        self.searcher.is_starved = states == {TuneTrial.PENDING}
        self.searcher.take_turn()

    def __reduce__(self) -> tuple[Any, ...]:
        return FIFOScheduler, ()

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Tune would take an error raised here for the trial's, and carry on."""
        try:
            yield
        except Exception as error:
            self.searcher.error = self.searcher.error or error


def run_tuner(
    director: Director,
    assign: Assign,
    trainable: type[tune.Trainable],
    placement: Placement,
    count_slots: CountSlots,
) -> None:
    searcher = LedgerSearcher(director, assign, placement, count_slots)
    scheduler = LedgerScheduler(searcher)
    with (
        kills_end_one_trial(),
        default_variables(TUNE_SETTINGS),
        log_level("ray.tune", logging.CRITICAL),
        tempfile.TemporaryDirectory(prefix="hpo-tune-") as scratch,
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([placement.bundle])),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=scheduler,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.error:
        raise searcher.error
