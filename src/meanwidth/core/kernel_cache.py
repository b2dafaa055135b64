"""Numba's cache of compiled code, made safe against damage, full disks and stale helpers.

Numba's own cache has three gaps. It raises if a file is damaged or cannot be written. It watches
only the file that defines a kernel, although the compiled code also holds the helpers and constants
of other files. It writes its index before its data, so an interrupted write leaves a new index that
points to old code. Here each entry carries a checksum and says what it was compiled from, and an
entry that fails either test is compiled again.
"""

import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.runtime import rtsys
from numba.extending import is_jitted


class KernelCache(caching.FunctionCache):
    """The compiled versions of one kernel. Raises RuntimeError if no folder is writable."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)
        # The stamp is taken on import, so it describes the code that this process runs.
        self.stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFile(
            self.cache_path, self._impl.filename_base, self.stamp, lambda: _ingredients(kernel)
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler, but compiled code needs only the runtime.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # On a full disk the kernel still runs, from memory.
            super().save_overload(sig, data)


class _CheckedFile(caching.IndexDataCacheFile):
    def __init__(self, folder: str, name: str, stamp: Any, ingredients: Callable[[], Any]) -> None:
        super().__init__(folder, name, stamp)
        self._ingredients = ingredients

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file can raise anything.
            label, checksum, content = super().load(key)
            if label == self._label(key) and checksum == zlib.crc32(content):
                return pickle.loads(content)
        return None

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps(data)
        super().save(key, (self._label(key), zlib.crc32(content), content))

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _label(self, key: Any) -> Any:
        # Numba's key does not notice when the fields of a named tuple change places.
        fields = [getattr(argument, "fields", None) for argument in key[0]]
        return numba.__version__, key, fields, self._ingredients()


def _ingredients(kernel: Any) -> list[Any]:
    """The source stamp and options of each kernel that this one reaches, and their constants."""
    kernels, found = [kernel], []
    for reached in kernels:
        found.append((getattr(reached._cache, "stamp", None), reached.targetoptions))
        for value in _globals_used(reached.py_func):
            if is_jitted(value) and value not in kernels:
                kernels.append(value)
            elif isinstance(value, Number | str | tuple | np.ndarray):
                found.append((None, pickle.dumps(value)))
            elif hasattr(value, "_fields"):
                found.append((None, value._fields))
    return found


def _globals_used(function: Any) -> Iterator[Any]:
    """The globals that a function names, and the attributes that it names of our own modules."""
    names = list(_names_in(function.__code__))
    package = function.__module__.partition(".")[0]
    for value in [function.__globals__[name] for name in names if name in function.__globals__]:
        yield value
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package:
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
