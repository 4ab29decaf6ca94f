"""Ctrl-C, SIGTERM and a closed terminal become a request, which waits and control loops look at."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

_received: list[int] = []
_terminals: set[int] = set()


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextlib.contextmanager
def stop_between_writes() -> Iterator[None]:
    """Inside, a first signal waits for `raise_if_requested`. A second acts at once."""
    if not _is_main_thread() or signal.getsignal(signal.SIGTERM) is _request:
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it.
        numbers.append(signal.SIGHUP)
    _terminals.update(filter(os.isatty, (1, 2)))
    before = {number: signal.signal(number, _request) for number in numbers}
    try:
        yield
    finally:
        _leave_closed_terminals()
        _terminals.clear()
        _received.clear()
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


@contextlib.contextmanager
def starting_ray() -> Iterator[None]:
    """Undoes Ray's SIGTERM handler, and keeps a hang-up from the processes that it starts.

    They must outlive it for the study to stop in good order. Ray does the same for Ctrl-C.
    """
    handler = signal.getsignal(signal.SIGTERM)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        if _is_main_thread():
            signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)


def raise_if_requested() -> None:
    _leave_closed_terminals()
    if _received:
        raise Stopped(_received[0])


def sleep(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        raise_if_requested()
        time.sleep(min(left, 0.1))


def _request(number: int, _frame: object) -> None:
    if number == signal.SIGHUP:  # It comes twice, from the shell and from the kernel.
        _discard_output(set(_terminals))
    elif _received:
        raise Stopped(number)
    _received.append(number)


def _leave_closed_terminals() -> None:
    """A disowned process gets no signal when its terminal closes, but its writes would fail."""
    _discard_output({descriptor for descriptor in set(_terminals) if not os.isatty(descriptor)})


def _discard_output(descriptors: set[int]) -> None:
    for descriptor in descriptors:
        _terminals.discard(descriptor)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, descriptor)
        os.close(nowhere)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
