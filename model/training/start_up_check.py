"""Finds the fastest way to take a step that agrees with the plain one, once a worker."""

import contextlib
import logging
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import torch

from model.training.agreement import PlainStep
from model.training.cuda_graph import Record, Replay, capture, checked_replay
from model.training.fast_path import CANDIDATES, PLAIN, FastPath
from model.training.randomness import seeded
from model.training.starting_state import StartingState
from model.training.step import Step

logger = logging.getLogger(__name__)

TIMED_ROUNDS, STEPS_A_ROUND = 3, 4


@dataclass(frozen=True)
class Choice:
    path: FastPath
    as_graph: bool
    step_seconds: float


def step_seconds(step: Step, replay: Replay) -> float:
    """The best of a few rounds, since other trials may share the card."""
    device, rounds = torch.get_device_module(step.device), []
    for _ in range(TIMED_ROUNDS):
        device.synchronize()
        started = time.perf_counter()
        for _ in range(STEPS_A_ROUND):
            step.position.zero_()
            replay()
        device.synchronize()
        rounds.append(time.perf_counter() - started)
    return min(rounds) / STEPS_A_ROUND


@dataclass
class StartUpCheck:
    candidates: Sequence[FastPath] = CANDIDATES
    record: Record = capture
    timed: Callable[[Step, Replay], float] = step_seconds
    found: dict[Hashable, list[Choice]] = field(default_factory=dict)
    """The paths that agreed, for each kind of step that this process has checked."""

    def fastest_replay(self, step: Step) -> Replay:
        """Sets the step's path, and returns what to call for each step. The state is unchanged."""
        start, kind = StartingState(step), _kind_of(step)
        try:
            with seeded(0, step.device):
                choices = self.found.pop(kind, None) or self._choices(start)
                if choices:
                    choice = min(choices, key=lambda choice: choice.step_seconds)
                    with _giving_up(choice.path.name):
                        step.fast_path = choice.path
                        replay = self.record(step) if choice.as_graph else step
                        self.found[kind] = choices
                        return replay
            step.fast_path = PLAIN
            return step
        finally:
            start.restore()

    def _choices(self, start: StartingState) -> list[Choice]:
        plain = PlainStep(start)
        if not plain.is_finite:  # This trial is diverging, which says nothing about the next.
            return []
        choices = [self._timed(start, PLAIN)]
        for path in self.candidates:
            if path.streams and not start.step.is_concurrent:
                continue
            with _giving_up(path.name):
                plain.check(path)
                choices.append(self._timed(start, path))
        return choices

    def _timed(self, start: StartingState, path: FastPath) -> Choice:
        """The graph is then dropped, so that one at a time takes memory."""
        step = start.step
        step.fast_path = path
        replay: Replay = step
        with _giving_up(f"a CUDA graph ({path.name})"):
            replay = checked_replay(start, self.record)
        choice = Choice(path, replay is not step, self.timed(step, replay))
        logger.info("A step takes %.2f ms (%s)", 1e3 * choice.step_seconds, path.name)
        return choice


@contextlib.contextmanager
def _giving_up(what: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:  # The card may only be busy, so the trial is tried again.
        raise
    except Exception as error:  # Triton, its compilers and a method's own layers raise anything.
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        logger.warning("Training goes on more slowly, without %s: %s", what, cause)


def _kind_of(step: Step) -> Hashable:
    """Steps of one kind run the same kernels on the same shapes, whatever their rates."""
    fields = step.config.as_dict() | {"seed": None, "epochs": None}
    switches = {k: bool(v) if isinstance(v, float) else v for k, v in fields.items()}
    shapes = tuple((name, tensor.shape) for name, tensor in step.state().items())
    return step.device, step.precision, repr(switches), tuple(step.term_names), shapes
