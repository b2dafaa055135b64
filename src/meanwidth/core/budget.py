"""What ends a search early: the user's time limit, or Ctrl-C."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_interrupted = threading.Event()
# About what one core reaches in a matrix factorisation.
_MULTIPLICATIONS_PER_SECOND = 2e10


class Budget:
    """The clock of one call. Solvers ask it between steps, and cap their own work besides."""

    def __init__(self, time_limit: float | None = None) -> None:
        self.timed = time_limit is not None
        self.cut_short = False
        self._started = time.perf_counter()
        self._time_limit = math.inf if time_limit is None else time_limit

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def affords(self, multiplications: float) -> bool:
        """Whether a factorisation, which cannot be interrupted, should end within the time left."""
        return self.elapsed + multiplications / _MULTIPLICATIONS_PER_SECOND < self._time_limit

    def exhausted(self) -> bool:
        """Whether to stop now. Ask only with work left to do: a yes marks the fit as stopped."""
        if _interrupted.is_set() or self.elapsed > self._time_limit:
            self.cut_short = True
        return self.cut_short


@contextmanager
def stop_on_interrupt() -> Iterator[threading.Event]:
    """Within this block Ctrl-C ends fits at their best point; a second Ctrl-C raises as usual."""

    def request_stop(*_: object) -> None:
        _interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, request_stop)
    try:
        yield _interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
        _interrupted.clear()
