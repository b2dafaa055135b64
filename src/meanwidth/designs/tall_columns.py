"""Gram matrices of a few long columns, centred and weighted as they are read."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.core.threads import in_bands
from meanwidth.designs.gram import PRODUCTS_PER_ENTRY, add_products, add_products_in_bands, mirror

# A block of rows stays in the cache, yet is long enough for those sums to be worth setting up.
_BLOCK_ENTRIES, _LEAST_ROWS = 2**15, 512
# The numbers in a line of the cache.
_LINE = 8
# In deciding on threads, to load an entry counts as reading this many.
_LOAD_COST = 3
# A band of rows has this many for each column, so that its Gram matrix is small beside them.
_ROWS_PER_COLUMN = 4


class TallColumns:
    """M = diag(sqrt(weights)) [1, (parts - origin) / units] up to a factor, for real `parts`.

    M is never formed. Each thread loads a block of its rows into the cache, and multiplies there.
    """

    def __init__(self, parts: Sequence[Array], origin: Array, units: Array, weights: Array) -> None:
        self._parts, self._origin, self._scales = parts, origin, 1 / units
        self._weights, self._heaviest = weights, weights.max()
        self.width = 1 + origin.size

    def gram(self) -> Array:
        """M'M."""
        return _mirrored(self._products(np.empty((0, self.width)), 0))

    def products_with(self, mixtures: Array) -> tuple[Array, Array]:
        """W'M and W'W, for the columns W = M `mixtures`'."""
        products = self._products(mixtures, self.width)
        return products[:, : self.width], _mirrored(products[:, self.width :])

    def _products(self, mixtures: Array, first: int) -> Array:
        """The lower half of the Gram matrix of [M, W], from row `first` on."""
        size, count = self.width + len(mixtures), self._weights.size
        length = max(_BLOCK_ENTRIES // size, _LEAST_ROWS)
        length += (_LINE - length) % (2 * _LINE)  # An odd number of lines spreads over the cache.

        # With too few rows to divide among threads, they share each product instead.
        long = count >= _ROWS_PER_COLUMN**2 * size
        multiply = add_products if long else add_products_in_bands

        def work(band: slice) -> Array:
            lower, block = np.zeros((size - first, size)), _aligned_zeros(size, length)
            for start in range(band.start, band.stop, length):
                self._load(start, min(start + length, band.stop), block)
                if mixtures.size:
                    np.matmul(mixtures, block[: self.width], out=block[self.width :])
                multiply(block, first, lower)
            return lower

        readings = count * size * (_LOAD_COST + (size - first) // PRODUCTS_PER_ENTRY) * long
        return reduce(operator.iadd, in_bands(work, count, readings, _ROWS_PER_COLUMN * size))

    def _load(self, start: int, stop: int, block: Array) -> None:
        """Write these rows of M into the columns of `block`, and zeros after them."""
        roots, at = np.sqrt(self._weights[start:stop] / self._heaviest), 0
        block[0, : roots.size], block[:, roots.size :] = roots, 0
        for part in self._parts:
            own = slice(at, at := at + part.shape[1])
            _load_part(part, start, self._origin[own], self._scales[own], roots, block[1:][own])


def _mirrored(lower: Array) -> Array:
    mirror(square := np.ascontiguousarray(lower), 0, len(lower))
    return square


def _aligned_zeros(count: int, length: int) -> Array:
    memory = np.zeros(count * length + _LINE)
    first = -memory.ctypes.data // memory.itemsize % _LINE
    return memory[first : first + count * length].reshape(count, length)


@kernel
def _load_part(
    part: Array, start: int, origin: Array, scales: Array, roots: Array, block: Array
) -> None:
    for j in range(origin.size):
        column, out, shift, scale = part.T[j][start:], block[j], origin[j], scales[j]
        for i in range(roots.size):
            out[i] = (column[i] - shift) * scale * roots[i]
