"""The command line. Only a command that runs imports NumPy, so `--help` does not wait for it."""

import atexit
import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

from meanwidth.cli.commands import app
from meanwidth.cli.options import BAD_INPUT, INTERNAL_ERROR, say


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    if arguments is None and sys.platform == "win32":
        # Windows shells expand nothing. Left to read the arguments itself, Click would expand both
        # ~ and patterns, but a pattern such as 'frames/*.png' must reach the command whole.
        arguments = [os.path.expanduser(argument) for argument in sys.argv[1:]]
    # Imports make many objects that are never garbage. Searching them again and again would add
    # a tenth of a second to the start, and a quarter to the exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The name of a column may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="meanwidth")
        except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
            say("error", str(error) or "out of memory")
            sys.exit(BAD_INPUT)
        except Exception:
            traceback.print_exc()
            sys.exit(INTERNAL_ERROR)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    say("note" if category.__name__.endswith("Note") else "warning", str(message))
