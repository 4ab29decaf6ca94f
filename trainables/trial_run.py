"""One trial on one worker, from its last checkpoint on. It does not need Ray.

Training never waits for a write. Reports do: an epoch is held back until its weights and its
picture are stored, so the ledger names no file that a crash could have lost.
"""

import collections
import dataclasses
import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from infra.errors import one_line
from model.errors import InputError
from trainables import files
from trainables.background_writer import BackgroundWriter
from trainables.messages import Assignment, Epoch, Setback
from trainables.setbacks import as_setback
from trainables.training import Training, free_the_card
from trainables.workbench import workbench_for

logger = logging.getLogger(__name__)

SAMPLE_SHEETS = 10
# Of an epoch's time, for its files. A quick write then delays no report by a whole epoch.
GRACE = 0.01


@dataclass(frozen=True)
class _Unreported:
    epoch: Epoch
    weights: Future[bool] | None
    samples: Future[None] | None

    @property
    def writes(self) -> list[Future]:
        return [write for write in (self.weights, self.samples) if write]


class TrialRun:
    def __init__(self, assignment: Assignment, checkpoints: BackgroundWriter | None = None) -> None:
        """A worker that lends `checkpoints` starts its next trial while this one's last uploads."""
        self.assignment, self.owns_checkpoints = assignment, checkpoints is None
        self.checkpoints, self.weights = checkpoints or BackgroundWriter(), BackgroundWriter()
        self.samples = ThreadPoolExecutor(1, "samples")
        self.training: Training | None = None
        self.unreported: collections.deque[_Unreported] = collections.deque()
        self.setback: Setback | None = None
        self.trained = assignment.recorded_epochs
        self.needs_checkpoint = False
        self.last_epoch = self.last_checkpoint = time.perf_counter()

    def next_report(self) -> Epoch | Setback:
        while not (self.unreported and all(write.done() for write in self.unreported[0].writes)):
            if self.unreported and (self.setback or self._may_stop_at(self.trained)):
                wait(self.unreported[0].writes)
            elif self.setback:
                return self.setback
            else:
                try:
                    self._advance()
                except Exception as error:
                    self.setback = _setback_or_raise(error)
        held = self.unreported.popleft()
        try:
            if held.samples:
                held.samples.result()
            superseded = bool(held.weights and not held.weights.result())
        except Exception as error:
            self.unreported.clear()
            self.needs_checkpoint, self.setback = False, _setback_or_raise(error)
            return self.setback
        if not self.unreported and self._may_pause_at(self.trained):
            self._checkpoint()  # Only now, so that the weights had the connection to themselves.
        return dataclasses.replace(held.epoch, superseded=superseded)

    def close(self) -> None:
        """Saves an interrupted trial's progress, and frees the card for the next trial."""
        if not self.unreported and not self._may_stop_at(self.trained):
            self._checkpoint()
        self.training = None
        free_the_card()
        self.samples.shutdown()
        self.weights.wait()
        if self.owns_checkpoints:
            self.checkpoints.wait()

    def _advance(self) -> None:
        self.needs_checkpoint = False  # The state is torn until the epoch ends.
        self.checkpoints.raise_if_failed()
        if self.training is None:
            self._resume()
            return
        training, number = self.training, self.trained + 1
        epoch = training.train_to(number, scored=number in self.assignment.scored_epochs)
        weights = samples = None
        if training.best.epoch == number:
            assert training.encode_best
            weights = self.weights.submit(self.folder, files.weights(number), training.encode_best)
        if self._is_pictured(number):
            sheet = training.sample_sheet()
            samples = self.samples.submit(self.folder.write, files.samples(number), sheet)
            epoch = dataclasses.replace(epoch, has_samples=True)
        if self._may_stop_at(number):
            started = time.perf_counter()
            epoch = dataclasses.replace(epoch, scores_of_best=training.new_scores_of_best())
            epoch.seconds["scoring"] += time.perf_counter() - started
        self.trained, self.needs_checkpoint = number, True
        is_due = self.last_checkpoint + self.assignment.inputs.checkpoint_seconds
        if time.perf_counter() >= is_due and self.checkpoints.is_idle and not self._ends_at(number):
            self._checkpoint()
        self.unreported.append(held := _Unreported(epoch, weights, samples))
        wait(held.writes, GRACE * (epoch.seconds["training"] + epoch.seconds["scoring"]))
        before, self.last_epoch = self.last_epoch, time.perf_counter()
        epoch.seconds["total"] = self.last_epoch - before

    def _resume(self) -> None:
        assignment = self.assignment
        try:
            bench = workbench_for(assignment.inputs)
        except InputError as error:  # It reads only what all trials share.
            raise FileNotFoundError(one_line(error)) from error
        self.folder = bench.root.child(assignment.folder)
        training = Training(bench, assignment.config, assignment.best)
        if best := assignment.best.epoch:
            try:
                with self.folder.borrowed(files.weights(best)) as path:
                    training.recall_best(path)
            except FileNotFoundError, InputError:
                lost = f"{self.folder.uri}/{files.weights(best)} is missing or damaged"
                self.setback = Setback("lost_weights", lost)
                return
        for name in self._checkpoints_to_try():
            try:
                with self.folder.borrowed(name) as path:
                    training.trainer.restore(path)
                break
            except (FileNotFoundError, InputError) as error:
                logger.warning("Going back to an earlier checkpoint or the start: %s", error)
        self.training = training

    def _checkpoints_to_try(self) -> list[str]:
        recorded = self.assignment.recorded_epochs
        deadline = time.monotonic() + self.assignment.checkpoint_due_seconds
        while time.monotonic() < deadline and not self.folder.exists(files.checkpoint(recorded)):
            time.sleep(0.1)
        return files.checkpoints_to_resume(list(self.folder.sizes()), recorded) if recorded else []

    def _checkpoint(self) -> None:
        if not (self.training and self.needs_checkpoint):
            return
        self.needs_checkpoint, self.last_checkpoint = False, time.perf_counter()
        try:
            encode = self.training.trainer.snapshot()
        except Exception as error:  # Training fits without the copy, so it goes on.
            logger.warning("A checkpoint is left out: %s", _setback_or_raise(error).reason)
        else:
            self.checkpoints.submit(self.folder, files.checkpoint(self.trained), encode)

    def _ends_at(self, epoch: int) -> bool:
        assignment = self.assignment
        best = self.training.best if self.training else assignment.best
        has_stalled = epoch - best.epoch >= assignment.patience_epochs
        return epoch >= assignment.config.epochs or (
            has_stalled and epoch in assignment.scored_epochs
        )

    def _may_stop_at(self, epoch: int) -> bool:
        """The driver's answer to this epoch decides whether there is a next."""
        at_rung = epoch in self.assignment.rungs and self.assignment.at_rungs != "goes on"
        return at_rung or self._ends_at(epoch)

    def _may_pause_at(self, epoch: int) -> bool:
        at_rung = epoch in self.assignment.rungs and self.assignment.at_rungs == "may pause"
        return at_rung and not self._ends_at(epoch)

    def _is_pictured(self, epoch: int) -> bool:
        scored = sorted(self.assignment.scored_epochs, reverse=True)
        return (
            epoch in self.assignment.rungs or epoch in scored[:: -(-len(scored) // SAMPLE_SHEETS)]
        )


def _setback_or_raise(error: Exception) -> Setback:
    if setback := as_setback(error):
        return setback
    raise error
