"""Gram matrices of a few long columns, centred and weighted as they are read."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.core.threads import in_bands
from meanwidth.designs.gram import PRODUCTS_PER_ENTRY, add_products

# A block of rows stays in the cache, yet is long enough for its sums to be worth setting up.
_BLOCK_ENTRIES, _LEAST_ROWS = 2**15, 512
# BLAS shares the products of this many columns well among its own threads, in longer blocks.
_MANY_COLUMNS, _BLAS_ROWS = 384, 2056
# In deciding on threads, to load an entry counts as reading this many.
_LOAD_COST = 3
# A band of rows has this many for each column, so that its Gram matrix is small beside them.
_ROWS_PER_COLUMN = 4


def tall_products(
    parts: Sequence[Array], origin: Array, units: Array, roots: Array, mixtures: Array | None = None
) -> Array:
    """At least the lower half of M'M, for M = diag(roots) [1, (parts - origin) / units].

    With `mixtures` it is the rows W' [M, W] of the Gram matrix of M beside W = M `mixtures`'. The
    parts are real. M is never formed: each thread loads a block of its rows, and multiplies that.
    """
    width, count, scales = 1 + origin.size, roots.size, 1 / units
    first, size = (0, width) if mixtures is None else (width, width + len(mixtures))
    by_blas = size >= _MANY_COLUMNS
    # An odd number of cache lines, of 8 numbers each, spreads the columns over the cache.
    length = _BLAS_ROWS if by_blas else max(_BLOCK_ENTRIES // size, _LEAST_ROWS) // 16 * 16 + 8

    def work(band: slice) -> Array:
        lower, block = np.zeros((size - first, size)), np.zeros((size, length))
        for start in range(band.start, band.stop, length):
            own, at = roots[start : min(start + length, band.stop)], 0
            block[0, : own.size], block[:, own.size :] = own, 0
            for part in parts:
                places = slice(at, at := at + part.shape[1])
                _load(part, start, origin[places], scales[places], own, block[1:][places])
            if mixtures is not None:
                np.matmul(mixtures, block[:width], out=block[width:])
            if by_blas:
                lower += block[first:] @ block.T
            else:
                add_products(block, first, lower)
        return lower

    readings = count * size * (_LOAD_COST + (size - first) // PRODUCTS_PER_ENTRY)
    return reduce(
        operator.iadd, in_bands(work, count, 0 if by_blas else readings, _ROWS_PER_COLUMN * size)
    )


@kernel
def _load(
    part: Array, start: int, origin: Array, scales: Array, roots: Array, block: Array
) -> None:
    for j in range(origin.size):
        column, out, shift, scale = part.T[j][start:], block[j], origin[j], scales[j]
        for i in range(roots.size):
            out[i] = (column[i] - shift) * scale * roots[i]
