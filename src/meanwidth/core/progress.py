"""Progress on a terminal or in a notebook, for work that turns out to be long."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Work that ends sooner shows nothing, and the line is then rewritten at the second interval.
_QUIET_SECONDS, _REFRESH_SECONDS = 1.0, 0.25

_display_in_use = threading.Lock()


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `report(steps=1, note=None)`, which advances a line on standard error.

    Nothing is shown off a terminal or a notebook, or inside another such block.
    """
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    if not (on_terminal or in_notebook) or not _display_in_use.acquire(blocking=False):
        yield lambda steps=1, note=None: None
        return
    line = _Line(description, total)
    try:
        yield line.report
    finally:
        _display_in_use.release()
        line.write("")


class _Line:
    """One line that rewrites itself. Rich's bars would need widgets, which many notebooks lack."""

    def __init__(self, description: str, total: int | None) -> None:
        self._description, self._total, self._completed, self._shown = description, total, 0, ""
        self._started = time.monotonic()
        self._due = self._started + _QUIET_SECONDS

    def report(self, steps: int = 1, note: str | None = None) -> None:
        self._completed += steps
        if (now := time.monotonic()) >= self._due:
            self._due = now + _REFRESH_SECONDS
            count = f"{self._completed} of {self._total}, " if self._total else ""
            self.write(f"{self._description}: {count}{now - self._started:.0f} s  {note or ''}")

    def write(self, text: str) -> None:
        if text or self._shown:
            text = text[: shutil.get_terminal_size().columns - 1]  # A wrapped line cannot be wiped.
            print(f"\r{' ' * len(self._shown)}\r{text}", end="", file=sys.stderr, flush=True)
            self._shown = text
