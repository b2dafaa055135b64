"""A matrix held in memory, in either order and either precision."""

import copy
import math
from functools import reduce

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import CACHED_ENTRIES, Array, blocks, read_only
from meanwidth.core.memory import require_memory
from meanwidth.core.threads import in_bands
from meanwidth.designs import row_kernels
from meanwidth.designs.base import Design
from meanwidth.designs.rough import RoughCopy
from meanwidth.designs.row_summary import Rows

# A matrix with fewer entries stays in the cache, where no shortcut beats a plain product.
_LARGE_ENTRIES = 2**21
# Products with a tall one are few, so that waking the threads of BLAS pays only later.
_LARGE_IF_TALL = 2**19
# Sums of products stay inside single precision for columns within these norms.
_ROUGH_NORMS = (1e-15, 1e15)
# Fetching one entry of a column costs as much as multiplying by this many in place, or by the
# second number if the matrix is stored by columns.
_GATHER_COST, _COPY_COST = 48, 6
# From this many rows for each column, and this many entries, a summary repays its factorisation.
_TALL, _LEAST_SUMMARISED = 6, 2**16
_REMEDY = "Pass A as an operator, a sparse matrix or a Dask array."


class Dense(Design):
    """A two-dimensional array. One that is contiguous and of a floating type is not copied."""

    array: Array
    dense = explicit = True
    _wants_copy = False
    _copy: Design | None = None

    def __init__(self, array: Array, summarised_rows: int = 0) -> None:
        self.summarised_rows = summarised_rows
        self.single_precision = array.dtype.char in "efF"
        self.is_complex = array.dtype.kind == "c"
        floating = array.dtype.char in "fFdD" and array.dtype.isnative
        if not (floating and array.flags.forc and array.flags.aligned):
            stored = np.dtype(array.dtype if floating else self.dtype)
            require_memory(
                "A contiguous floating-point copy of A", array.size * stored.itemsize, _REMEDY
            )
            array = array.astype(stored)
        self.array = read_only(array)
        self.shape = array.shape
        self._by_columns = array.flags.f_contiguous
        self.tall = len(array) >= _TALL * array.shape[1] and array.size >= _LEAST_SUMMARISED
        # Its passes run on our own threads, which idle BLAS threads would slow down.
        least = _LARGE_IF_TALL if self.tall else _LARGE_ENTRIES
        self._large_and_real = array.size > least and not self.is_complex

    def forward(self, x: Array) -> Array:
        if x.ndim == 1 and self.array.size > 2 * CACHED_ENTRIES:
            if (_COPY_COST if self._by_columns else _GATHER_COST) * np.count_nonzero(x) < x.size:
                support = np.flatnonzero(x)
                return _product(self.columns(support).T, x[support])
            if x.dtype == self.dtype and self._large_and_real:
                return row_kernels.product(self.array, x)
        return _product(self.array, x)

    def adjoint(self, r: Array) -> Array:
        if self.is_complex:
            return _product(self.array.T, r.conj()).conj()
        if r.ndim == 1 and r.dtype == float and self._large_and_real:
            return row_kernels.product(self.array.T, r)
        return _product(self.array.T, r)

    def screened(self) -> Design:
        if not self._large_and_real:
            return self
        twin = copy.copy(self)
        twin._wants_copy = True
        return twin

    def rough(self) -> Design:
        if self._wants_copy:
            self.column_squares(np.ones(self.shape[0]), np.zeros(self.shape[1]))
        return self._copy or self

    def checked_scale(self) -> float:
        scale = math.sqrt(self.squared_column_norms.max())
        if not 0 < scale < math.inf:
            validation.require_finite("A", self.array)
            return float(np.abs(self.array).max())
        return scale

    def columns(self, indices: Array) -> Array:
        return np.ascontiguousarray(self.array.T[indices], self.dtype)

    def to_array(self) -> Array:
        return self.array.astype(self.dtype, copy=False)

    def rows(self, block: slice) -> Array:
        return self.array[block].astype(self.dtype, copy=False)

    def take_rows(self, rows: Array) -> "Dense":
        return Dense(self.array.T.take(rows, axis=1).T if self._by_columns else self.array[rows])

    def take_columns(self, indices: Array) -> "Dense":
        return Dense(self.columns(indices).T)

    def summarise(self, y: Array, weights: Array) -> Rows | None:
        if not self.tall:
            return None
        summary = Rows(self.array, y, weights).summary()
        return summary if np.isfinite(summary.A).all() else None

    def column_squares(self, weights: Array, centre: Array, exact: bool = False) -> Array:
        """The first such pass over a screened matrix also makes its rough copy."""
        stored, weights = self.array.T if self._by_columns else self.array, read_only(weights)
        packed = np.empty(stored.shape, np.uint16) if self._wants_copy else None
        self._wants_copy = False

        def measure(band: slice) -> Array:
            out, rough = np.zeros(self.shape[1]), None if packed is None else packed[band]
            if self._by_columns:
                row_kernels.measure_rows(stored[band], weights, centre[band], out[band], rough)
            else:
                row_kernels.measure_columns(stored[band], weights[band], centre, out, rough)
            return out

        squares = reduce(np.add, in_bands(measure, len(stored), stored.size))
        if packed is not None and _ROUGH_NORMS[0] < math.sqrt(squares.max()) < _ROUGH_NORMS[1]:
            self._copy = RoughCopy(packed.T if self._by_columns else packed, centre)
        return squares


def _product(matrix: Array, values: Array) -> Array:
    """matrix @ values in double precision, with no full-size copy of the matrix."""
    if values.dtype.kind == "c" and matrix.dtype.kind != "c":
        pairs = np.ascontiguousarray(values).reshape(len(values), -1).view(float)
        result = np.ascontiguousarray(_product(matrix, pairs)).view(complex)
        return result.ravel() if values.ndim == 1 else result
    if matrix.dtype.char in "dD":
        return matrix @ values
    if matrix.dtype.char == "f" and values.ndim == 1 and matrix.size > CACHED_ENTRIES:
        return row_kernels.product(matrix, values.astype(float, copy=False))
    wide = complex if matrix.dtype.kind == "c" else float
    rows, columns = matrix.shape
    if matrix.flags.c_contiguous:
        parts = blocks(rows, columns, CACHED_ENTRIES)
        return np.concatenate([matrix[part].astype(wide) @ values for part in parts])
    parts = blocks(columns, rows, CACHED_ENTRIES)
    return reduce(np.add, (matrix[:, part].astype(wide) @ values[part] for part in parts))
