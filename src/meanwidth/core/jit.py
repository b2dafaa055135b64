"""How kernels are compiled: once per machine, on first use, free of the interpreter lock."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from meanwidth.core.arrays import Array
from meanwidth.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# This is far below any square that single precision can hold.
_TINY_SQUARE = 1e-60
# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning, since
# kernels use infinite bounds and input checks ride on their results.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` with Numba when it is first called, and keep the result on disk."""
    compiled: Any = numba.njit(**_OPTIONS, **options)(function)
    # Under NUMBA_DISABLE_JIT nothing is compiled, and without a writable folder nothing is kept.
    if compiled is not function:
        with suppress(RuntimeError):
            compiled._cache = KernelCache(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A kernel that becomes part of each kernel that calls it, so that its sums have one order.

    Otherwise the process that compiles a caller runs the first copy of this code, and later ones
    run the copy that was optimised again with the caller, which may round differently.
    """
    return kernel(function, forceinline=True)


@kernel
def square(value: complex) -> float:
    """Return |value|^2, in kernels that serve real and complex arrays alike."""
    return value.real * value.real + value.imag * value.imag


@kernel
def modulus(value: complex) -> float:
    """Return |value|, but never quite zero, so that it is always safe to divide by."""
    return math.sqrt(square(value) + _TINY_SQUARE)


@kernel
def dot(u: Array, v: Array) -> float:
    """Return the inner product of two real vectors. Any further entries of `v` are ignored."""
    total = 0.0
    for i in range(u.size):
        total += u[i] * v[i]
    return total


@kernel
def subtract(target: Array, factor: complex, v: Array) -> None:
    """Subtract factor * v from `target` in place."""
    for i in range(target.size):
        target[i] -= factor * v[i]


class _CompileNotice(event.Listener):
    """Tells a terminal, once, why the first fit is slow."""

    shown = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("meanwidth.")
        if ours and not self.shown and sys.stderr is not None and sys.stderr.isatty():
            self.shown = True
            print("meanwidth: compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires the method; the end of a compilation needs no notice."""


event.register("numba:compile", _CompileNotice())
