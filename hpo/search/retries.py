"""When a trial is tried again, and when it is to blame.

Sound trials also run out of memory and lose workers: on a card that someone else fills, or a node
that is taken away. So these two need evidence.
"""

import collections
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["retry", "blame the trial", "stop the study"]

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 2.0, 300.0
MOST_OF_A_CARD = 0.75
TRIES_AFTER_ERRORS = 2
EVIDENCE_OF_MEMORY, EVIDENCE_OF_LOSSES = 2, 5
TRIES_WITHOUT_PROGRESS = 7  # Their pauses add up to two minutes.


@dataclass
class _Failures:
    """Of one trial, since its last epoch."""

    epochs_at_first: int
    epochs_at_last: int
    count: int = 0
    without_progress: int = 0
    evidence: int = 0
    due: float = 0.0


class Retries:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock, self.epochs = clock, 0
        self.failing: dict[int, _Failures] = {}
        self.errors: collections.Counter[int] = collections.Counter()

    def on_epoch(self, number: int) -> None:
        self.epochs += 1
        self.forget(number)

    def forget(self, number: int) -> None:
        self.failing.pop(number, None)
        self.errors.pop(number, None)

    def on_error(self, number: int) -> Verdict:
        self.errors[number] += 1
        return "retry" if self.errors[number] < TRIES_AFTER_ERRORS else "blame the trial"

    def on_out_of_memory(
        self, number: int, card_share: float | None, others: Collection[int]
    ) -> Verdict:
        """`others` are the trials that are running beside it."""
        failures = self._of(number)
        had_the_card = card_share is not None and card_share >= MOST_OF_A_CARD
        # Unmeasured: it ran alone, and other trials have managed since it first failed.
        stands_out = card_share is None and not others and self.epochs > failures.epochs_at_first
        failures.evidence += had_the_card or stands_out
        return self._verdict(failures, EVIDENCE_OF_MEMORY, others, free_tries=int(had_the_card))

    def on_lost_worker(self, number: int, others: Collection[int]) -> Verdict:
        failures = self._of(number)
        failures.evidence += self.epochs > failures.epochs_at_last
        return self._verdict(failures, EVIDENCE_OF_LOSSES, others, free_tries=2)

    def is_due(self, number: int) -> bool:
        return number not in self.failing or self.clock() >= self.failing[number].due

    def admits_more(self) -> bool:
        """A few more trials show where the fault lies. All of them would only fail alike."""
        fruitless = (failures.without_progress for failures in self.failing.values())
        return len(self.failing) < 2 + max(fruitless, default=0)

    def _of(self, number: int) -> _Failures:
        return self.failing.setdefault(number, _Failures(self.epochs, self.epochs))

    def _verdict(
        self, failures: _Failures, enough: int, others: Collection[int], free_tries: int
    ) -> Verdict:
        if self.epochs > failures.epochs_at_last:
            failures.without_progress = 0
        failures.epochs_at_last = self.epochs
        failures.count += 1
        failures.without_progress += 1
        if (paused := failures.count - free_tries) > 0:
            pause = FIRST_PAUSE_SECONDS * 2 ** min(paused - 1, 20)
            failures.due = self.clock() + min(pause, LONGEST_PAUSE_SECONDS)
        if failures.evidence >= enough:
            return "blame the trial"
        all_failing = all(other in self.failing for other in others)
        if all_failing and failures.without_progress >= TRIES_WITHOUT_PROGRESS:
            return "stop the study"
        return "retry"
