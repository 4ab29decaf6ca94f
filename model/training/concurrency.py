"""Runs independent parts of a step at the same time, since a batch of 1 is too small to share out.

On a card each part gets a CUDA stream. On a CPU two threads each take half of PyTorch's own.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import torch

_second_thread: ContextVar[ThreadPoolExecutor | None] = ContextVar("second_thread", default=None)
# Each call on a stream, with its inputs and its result. They are kept until the step ends, since
# the allocator would reuse a tensor's memory on its own stream while another still reads it.
_calls: ContextVar[list[object] | None] = ContextVar("calls", default=None)


@contextlib.contextmanager
def several_streams() -> Iterator[None]:
    """Around one whole step."""
    token = _calls.set([])
    try:
        yield
    finally:
        _calls.reset(token)


@contextlib.contextmanager
def two_threads() -> Iterator[None]:
    """Around any number of steps. An odd number of threads does not halve, and stays."""
    threads = torch.get_num_threads()
    with contextlib.ExitStack() as stack:
        if threads % 2 == 0:
            stack.callback(torch.set_num_threads, threads)
            torch.set_num_threads(threads // 2)
            second = ThreadPoolExecutor(1, "step", torch.set_num_threads, (threads // 2,))
            stack.callback(_second_thread.reset, _second_thread.set(stack.enter_context(second)))
        yield


def is_on() -> bool:
    return _calls.get() is not None or _second_thread.get() is not None


def side_by_side[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`function` of one item, or of two that take about equally long.

    Neither call may draw random numbers, or write to a tensor that the other reads.
    """
    first, *others = items
    if thread := _second_thread.get():
        futures = [thread.submit(function, item) for item in others]
        return [function(first), *(future.result() for future in futures)]
    return on_streams(function, [first, *others])


def on_streams[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """The same for any number of calls of any length, which a CPU takes in turn.

    Autograd runs each backward operation on its forward one's stream, so that pass follows suit.
    """
    calls = _calls.get()
    if calls is None:
        return [function(item) for item in items]
    results: list[Result] = []
    main, forks = torch.cuda.current_stream(), []
    for item in items:
        forks.append((stream := _stream(main.device, len(calls)), item))
        calls.append((function, item, results))
        stream.wait_stream(main)
    try:
        for stream, item in forks:
            with torch.cuda.stream(stream):
                results.append(function(item))
    finally:
        for stream, _ in forks:
            main.wait_stream(stream)
    return results


@functools.cache
def _stream(device: torch.device, number: int) -> torch.cuda.Stream:
    """The same for all trials, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
