"""Ctrl-C and SIGTERM become a request, which long waits and the control loop look at."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

_received: list[int] = []


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextlib.contextmanager
def stop_between_writes() -> Iterator[None]:
    """Inside, a first signal waits for `raise_if_requested`. A second acts at once."""

    def request(number: int, _frame: object) -> None:
        if _received:
            raise Stopped(number)
        _received.append(number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        _received.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def raise_if_requested() -> None:
    if _received:
        raise Stopped(_received[0])


def sleep(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        raise_if_requested()
        time.sleep(min(left, 0.1))
