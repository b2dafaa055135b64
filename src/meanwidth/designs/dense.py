"""A matrix held in memory, in either order and either precision."""

import math
from functools import partial

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array, blocks, read_only
from meanwidth.core.jit import kernel
from meanwidth.core.threads import split_range
from meanwidth.designs.base import Design, on_real_parts

# Single-precision blocks of this many entries are widened inside the processor's cache.
_CACHED_ENTRIES = 2**16
# Below this many entries a whole product costs less than finding the nonzeros of x.
_SMALL_ENTRIES = 2**19


class Dense(Design):
    """A two-dimensional array. One that is contiguous and of a floating type is not copied."""

    dense = explicit = True

    def __init__(self, array: Array) -> None:
        self.single_precision = array.dtype.char in "efF"
        self.is_complex = array.dtype.kind == "c"
        if array.dtype.char not in "fFdD" or not array.dtype.isnative:
            array = array.astype(self.dtype)
        elif not array.flags.forc or not array.flags.aligned:
            array = array.copy(order="K")
        self.array = read_only(array)
        self.shape = array.shape
        self._by_columns = array.flags.f_contiguous

    def forward(self, x: Array) -> Array:
        # A column is contiguous in one order, and costs a cache line per entry in the other.
        worth_gathering = self.shape[1] // (5 if self._by_columns else 40)
        large = x.ndim == 1 and self.array.size > _SMALL_ENTRIES
        if large and np.count_nonzero(x) < worth_gathering:
            support = np.flatnonzero(x)
            return _product(self.columns(support).T, x[support])
        return _product(self.array, x)

    def adjoint(self, r: Array) -> Array:
        if self.is_complex:
            return _product(self.array.T, r.conj()).conj()
        return _product(self.array.T, r)

    def checked_scale(self) -> float:
        scale = math.sqrt(self.squared_column_norms.max())
        if not 0 < scale < math.inf:
            validation.require_finite("A", self.array)
            return float(np.abs(self.array).max())
        return scale

    def columns(self, indices: Array) -> Array:
        if self._by_columns:
            return self.array.T[indices].astype(self.dtype, copy=False)
        columns: Array = np.empty((len(indices), self.shape[0]), self.dtype)
        gather = partial(_gather_columns, self.array, np.ascontiguousarray(indices), columns)
        split_range(gather, self.shape[0], 8 * columns.size)
        return columns

    def to_array(self) -> Array:
        return self.array.astype(self.dtype, copy=False)

    def rows(self, block: slice) -> Array:
        return self.array[block].astype(self.dtype, copy=False)

    def take_rows(self, rows: Array) -> "Dense":
        return Dense(self.array.T.take(rows, axis=1).T if self._by_columns else self.array[rows])

    def take_columns(self, indices: Array) -> "Dense":
        return Dense(self.columns(indices).T)

    def column_squares(self, weights: Array, centre: Array, exact: bool = False) -> Array:
        squares = np.zeros(self.shape[1])
        arguments = (read_only(weights), centre, squares)
        if self._by_columns:
            measure = partial(_squares_along_rows, self.array.T, *arguments)
        else:
            measure = partial(_squares_across_rows, self.array, *arguments)
        split_range(measure, self.shape[1], self.array.size)
        return squares


def _product(matrix: Array, values: Array) -> Array:
    """matrix @ values in double precision, with no full-size copy of the matrix."""
    if values.dtype.kind == "c" and matrix.dtype.kind != "c":
        return on_real_parts(partial(_product, matrix), values)
    if matrix.dtype.char in "dD":
        return matrix @ values
    wide = complex if matrix.dtype.kind == "c" else float
    rows, columns = matrix.shape
    result = np.zeros((rows, *values.shape[1:]), wide)
    if matrix.flags.c_contiguous:
        for block in blocks(rows, columns, _CACHED_ENTRIES):
            result[block] = matrix[block].astype(wide) @ values
    else:
        for block in blocks(columns, rows, _CACHED_ENTRIES):
            result += matrix[:, block].astype(wide) @ values[block]
    return result


@kernel
def _gather_columns(matrix: Array, indices: Array, out: Array, start: int, stop: int) -> None:
    # Eight rows at a time fill a whole cache line of each output row.
    whole = stop - (stop - start) % 8
    for first in range(start, whole, 8):
        for k in range(indices.size):
            for i in range(8):
                out[k, first + i] = matrix[first + i, indices[k]]
    for i in range(whole, stop):
        for k in range(indices.size):
            out[k, i] = matrix[i, indices[k]]


@kernel
def _squares_along_rows(
    columns: Array, weights: Array, centre: Array, out: Array, start: int, stop: int
) -> None:
    for j in range(start, stop):
        column, total = columns[j], 0.0
        for i in range(column.size):
            value = column[i] - centre[j]
            total += weights[i] * (value.real * value.real + value.imag * value.imag)
        out[j] = total


@kernel
def _squares_across_rows(
    rows: Array, weights: Array, centre: Array, out: Array, start: int, stop: int
) -> None:
    centres, totals = centre[start:stop], np.zeros(stop - start)
    for i in range(len(rows)):
        row, weight = rows[i, start:stop], weights[i]
        for j in range(row.size):
            value = row[j] - centres[j]
            totals[j] += weight * (value.real * value.real + value.imag * value.imag)
    for j in range(totals.size):
        out[start + j] = totals[j]
