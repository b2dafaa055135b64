"""Array helpers that treat real and complex values alike."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
# Added to a single-precision divisor of moderate scale, to keep it from zero.
TINY = 1e-20
# A temporary copy of this many entries costs no memory worth counting.
BLOCK_ENTRIES = 2**20
# One of this many stays in the processor's cache.
CACHED_ENTRIES = 2**16
# OpenBLAS wakes its threads for a longer dot product, and for a tenth of a second they then spin
# on the cores that our own threads need.
_THREADED_DOT = 10_000


def inner(u: Array, v: Array) -> float:
    """The real inner product Re <u, v>."""
    if u.size > _THREADED_DOT and u.dtype == v.dtype and u.dtype.char in "dD":
        return float(np.einsum("i,i", u.ravel().view(float), v.ravel().view(float)))
    return float(np.vdot(u, v).real)


def squared_norm(v: Array) -> float:
    return inner(v, v)


def squared_modulus(z: Array) -> Array:
    return z.real**2 + z.imag**2 if z.dtype.kind == "c" else z * z


def reciprocal(values: Array) -> Array:
    """1 / values, with 0 where a value is 0."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)


def largest(values: Array, count: int) -> Array:
    """The indices of the `count` largest values, in increasing order of index."""
    if count >= values.size:
        return np.arange(values.size)
    if count <= 0:
        return np.empty(0, np.intp)
    return np.sort(np.argpartition(values, -count)[-count:])


def blocks(
    count: int, entries_each: int, entries_per_block: int = BLOCK_ENTRIES
) -> Iterator[slice]:
    """Slices of range(count), each covering few enough entries to copy without cost in memory."""
    step = max(1, entries_per_block // max(1, entries_each))
    for start in range(0, count, step):
        yield slice(start, min(count, start + step))


def patternless(size: int) -> Array:
    """A fixed vector that no design resembles, for probes that must not draw random numbers."""
    return np.sin(np.arange(1.0, size + 1) ** 2)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
