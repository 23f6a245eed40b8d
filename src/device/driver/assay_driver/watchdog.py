"""Interrupts whatever takes too long, or too much."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator

_TICK_SECONDS = 0.1


@contextlib.contextmanager
def watched(seconds: float, error: type[Exception], look: Callable[[], None] | None = None) -> Iterator[None]:
    """`look` is called now and then, and may raise."""
    deadline = time.monotonic() + seconds

    def tick(*_: object) -> None:
        if time.monotonic() > deadline:
            raise error(f"it did not finish within {seconds:g} s")
        if look:
            look()
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS)

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
