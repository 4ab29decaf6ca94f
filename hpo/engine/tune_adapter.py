"""Lets Ray Tune run what the director hands out.

Each stretch of a trial between pauses is a Tune trial of its own. A promotion, a retry and a resume
are then one thing, and Tune holds no state that a crash could lose.
"""

import contextlib
import io
import logging
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from hpo.record.trial import Trial
from hpo.search.director import Director
from infra import stopping
from infra.environment import default_variables, log_level
from infra.errors import one_line
from trainables.messages import Assignment, Setback

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_COUNTS = 2.0
# The ledger is the record, so Tune keeps none and leaves signals and output to us.
TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}
RAY_OUT_OF_MEMORY = re.compile(r"killed due to the node running low on memory")
TASK_ERROR = re.compile(r"ray::\w+\.\w+\(\)")


class LedgerSearcher(Searcher):
    """Limits concurrency itself: Tune's limiter would ask for no promotion while it waits."""

    def __init__(
        self, director: Director, assign: Callable[[Trial], Assignment], slots: Callable[[], int]
    ) -> None:
        super().__init__()
        self.director, self.assign, self.count_slots = director, assign, slots
        self.numbers: dict[str, int] = {}
        self.error: Exception | None = None
        self.slots, self.counted = slots(), time.monotonic()

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:  # type: ignore[override]
        self.raise_if_stopping()  # With nothing running, Tune calls only this.
        if time.monotonic() - self.counted > SECONDS_BETWEEN_COUNTS:
            self.slots, self.counted = self.count_slots(), time.monotonic()
        if len(self.director.active) >= max(1, self.slots):
            return None
        trial = self.director.next_trial()
        if trial is None:
            return None if self.director.active else Searcher.FINISHED
        self.numbers[trial_id] = trial.number
        return {"assignment": self.assign(trial)}

    def raise_if_stopping(self) -> None:
        if self.error:
            raise self.error
        stopping.raise_if_requested()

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
        number = self.numbers[trial.trial_id]
        with self._keeping_errors():
            text = Path(trial.error_file).read_text().strip()
            if RAY_OUT_OF_MEMORY.search(text):
                self.director.on_report(number, Setback("out_of_memory", "Ray ended the worker"))
            elif TASK_ERROR.search(text):
                logger.warning("Trial %d raised an error:\n%s", number, text)
                self.director.on_failure(number, one_line(text.splitlines()[-1]), worker_lost=False)
            else:
                logger.warning("Trial %d lost its worker", number)
                self.director.on_failure(number, "its worker was lost", worker_lost=True)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials by itself. It calls this every turn: a safe place to stop."""
        self.searcher.raise_if_stopping()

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
    assign: Callable[[Trial], Assignment],
    trainable: type[tune.Trainable],
    resources: dict[str, float],
    slots: Callable[[], int],
) -> None:
    searcher = LedgerSearcher(director, assign, slots)
    scheduler = LedgerScheduler(searcher)
    with (
        default_variables(TUNE_SETTINGS),
        log_level("ray.tune", logging.CRITICAL),
        tempfile.TemporaryDirectory(prefix="hpo-tune-") as scratch,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        tune.Tuner(
            tune.with_resources(trainable, resources),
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
