"""Replays the whole training step as one CUDA graph, once it has matched eager steps."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from model.training.agreement import Disagreement
from model.training.randomness import host_random_state
from model.training.starting_state import StartingState
from model.training.step import Step

CHECKED_STEPS = 3
# cuDNN's kernels are not repeatable, so a replay may differ from an eager run by this many times
# the gap between two eager runs, plus a share of the distance that the steps moved the state.
NOISE_ALLOWANCE, MOVEMENT_ALLOWANCE = 3.0, 0.05
# An earlier trial's snapshot may still be fetched in a thread, which a capture must not meet.
CAPTURE_LOCK = threading.Lock()

Replay = Callable[[], None]
Record = Callable[[Step], Replay]


def capture(step: Step) -> Replay:
    """It takes steps to warm up, which the caller must undo."""
    graph, stream, main = torch.cuda.CUDAGraph(), _stream(step.device), torch.cuda.current_stream()
    stream.wait_stream(main)
    try:
        with CAPTURE_LOCK, torch.cuda.stream(stream):
            # A capture that fails can leave the process unable to go on, so the usual cause, such
            # as an `.item()` in a method's loss, is sought before it.
            for watch in contextlib.nullcontext, contextlib.nullcontext, _waiting_forbidden:
                step.position.zero_()
                with watch():
                    step()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                step()
    finally:
        main.wait_stream(stream)
    return graph.replay


@functools.cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all trials, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


@contextlib.contextmanager
def _waiting_forbidden() -> Iterator[None]:
    """An operation that makes the host wait for the card raises."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls the mode a prototype.
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)


def checked_replay(start: StartingState, record: Record) -> Replay:
    """Raises where the replay does not do what eager steps do."""
    step = start.step

    def watched_step() -> None:
        before = host_random_state(step.device)
        step()
        if host_random_state(step.device) != before:
            raise Disagreement("a replay would repeat the random numbers that it draws on the host")

    draws = start.run(watched_step, CHECKED_STEPS)
    eager = start.copy_of_present()
    start.run(step, CHECKED_STEPS)
    noise, movement = _gaps(eager, start.present()), _gaps(eager, start.tensors)
    replay = record(step)
    replay_draws = start.run(replay, CHECKED_STEPS)
    if draws and not replay_draws:
        raise Disagreement("each replay has the same random numbers, such as dropout's")
    for part, gap in _gaps(eager, start.present()).items():
        if not gap <= NOISE_ALLOWANCE * noise[part] + MOVEMENT_ALLOWANCE * movement[part]:
            raise Disagreement(f"the replay's {part} differs from that of eager steps")
    return replay


def _gaps(first: dict[str, Tensor], second: dict[str, Tensor]) -> dict[str, float]:
    """The L1 distance between two states, tensor by tensor."""
    return {name: float((first[name].float() - second[name].float()).abs().sum()) for name in first}
