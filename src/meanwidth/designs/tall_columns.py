"""Gram matrices of a few long columns, centred and weighted as they are read."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.core.threads import in_bands

# Products are summed in squares of this side, which fill the processor's registers.
_TILE = 4
# A block of rows stays in the cache, yet is long enough for those sums to be worth setting up.
_BLOCK_ENTRIES, _LEAST_ROWS = 2**15, 256
# The numbers in a line of the cache.
_LINE = 8
# In deciding on threads, an entry counts once for every so many columns that it is multiplied by.
_COLUMNS_PER_READING = 64
# A thread takes at least this many rows for each column, so that its result is small beside them.
_ROWS_PER_COLUMN = 4


class TallColumns:
    """M = diag(sqrt(weights)) [1, (parts - origin) / units] up to a factor, for real `parts`.

    M is never formed. BLAS hardly shares so narrow a product among its threads, and so these
    kernels take half as long.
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
        padded, length = size + -size % _TILE, max(_BLOCK_ENTRIES // size, _LEAST_ROWS)
        length += (_LINE - length) % (2 * _LINE)  # an odd number of lines spreads over the cache
        top = first - first % _TILE

        def work(band: slice) -> Array:
            lower, block = np.zeros((padded - top, padded)), _aligned_zeros(padded, length)
            for start in range(band.start, band.stop, length):
                self._load(start, min(start + length, band.stop), block)
                if mixtures.size:
                    np.matmul(mixtures, block[: self.width], out=block[self.width : size])
                _add_products(block, top, lower)
            return lower

        readings = count * size * (1 + (size - first) // _COLUMNS_PER_READING)
        lower = reduce(operator.iadd, in_bands(work, count, readings, _ROWS_PER_COLUMN * size))
        return lower[first - top : size - top, :size]

    def _load(self, start: int, stop: int, block: Array) -> None:
        """Write these rows of M into the columns of `block`, and zeros after them."""
        roots, at = np.sqrt(self._weights[start:stop] / self._heaviest), 0
        block[0, : roots.size], block[:, roots.size :] = roots, 0
        for part in self._parts:
            own = slice(at, at := at + part.shape[1])
            _load_part(part, start, self._origin[own], self._scales[own], roots, block[1:][own])


def _mirrored(lower: Array) -> Array:
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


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


@kernel
def _add_products(vectors: Array, first: int, lower: Array) -> None:
    """Add to each row of `lower` the products of a vector from `first` on with earlier ones."""
    for i in range(first, len(vectors), _TILE):
        a, b, c, d = vectors[i], vectors[i + 1], vectors[i + 2], vectors[i + 3]
        for j in range(0, i + 1, _TILE):
            p, q, r, s = vectors[j], vectors[j + 1], vectors[j + 2], vectors[j + 3]
            with_a = with_b = with_c = with_d = (0.0, 0.0, 0.0, 0.0)
            for k in range(a.size):
                entries = (p[k], q[k], r[k], s[k])
                with_a, with_b = _plus(with_a, a[k], entries), _plus(with_b, b[k], entries)
                with_c, with_d = _plus(with_c, c[k], entries), _plus(with_d, d[k], entries)
            for row, sums in enumerate((with_a, with_b, with_c, with_d)):
                for column in range(_TILE):
                    lower[i - first + row, j + column] += sums[column]


_Four = tuple[float, float, float, float]


@kernel
def _plus(sums: _Four, factor: float, entries: _Four) -> _Four:
    (a, b, c, d), (p, q, r, s) = sums, entries
    return a + factor * p, b + factor * q, c + factor * r, d + factor * s
