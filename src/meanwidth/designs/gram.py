"""Gram matrices: through BLAS, or by a kernel for the routes that run on our own threads."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from meanwidth.core.arrays import BLOCK_ENTRIES, Array, blocks
from meanwidth.core.jit import kernel
from meanwidth.core.threads import in_bands

# Adding this many columns at a time needs no second copy of a large Gram matrix.
_PANEL = 512
# A batch of vectors may take this share of the memory of their Gram matrix.
_BATCH_SHARE = 1 / 8
# The kernel keeps a stretch of this many entries of so many rows in the cache.
_STRETCH, _CACHED_ROWS = 528, 48
# In deciding on threads, this many entries of a Gram matrix take as long as reading one number.
PRODUCTS_PER_ENTRY = 16


def batches_of(count: int, size: int) -> Iterator[slice]:
    """Batches of vectors that are small beside their Gram matrix, yet fill a matrix product."""
    return blocks(count, size, max(BLOCK_ENTRIES, int(_BATCH_SHARE * size * size)))


def sum_of_squares(batches: Iterable[Array], size: int, dtype: type) -> Array:
    """The sum of B'B over batches B of rows with `size` entries each, in F order."""
    gram: Array = np.zeros((size, size), dtype, order="F")
    panels = list(blocks(size, 1, _PANEL))
    for rows in batches:
        for panel in panels:
            gram[panel.start :, panel] += rows[:, panel.start :].conj().T @ rows[:, panel]
    for panel in panels:
        gram[panel, panel.stop :] = gram[panel.stop :, panel].conj().T
    return gram


def matrix_of(product: Callable[[Array], Array], size: int, inner_size: int) -> Array:
    """The matrix of a square linear map that passes through vectors of length `inner_size`."""
    parts = blocks(size, max(size, inner_size))
    return np.hstack([product(np.eye(size, at.stop - at.start, -at.start)) for at in parts])


def add_products_in_bands(vectors: Array, first: int, lower: Array) -> None:
    """`add_products`, with an equal area of the triangle in each band of rows."""

    def work(band: slice) -> None:
        start, stop = (math.isqrt(first**2 + edge) for edge in (band.start, band.stop))
        add_products(vectors[:stop], start, lower[start - first :])

    area = len(vectors) ** 2 - first**2
    in_bands(work, area, area * vectors.shape[1] // PRODUCTS_PER_ENTRY)


@kernel
def add_products(vectors: Array, first: int, lower: Array) -> None:
    """Add <v_i, v_j> to lower[i - first, j] for the real rows with j <= i and i >= first.

    This is as fast as BLAS, whose threads would go on spinning on the cores that our other kernels
    need. Four rows by three fill the 16 vector registers of a processor exactly.
    """
    count, last = len(vectors), len(vectors) - 1
    for start in range(0, vectors.shape[1], _STRETCH):
        stop = min(start + _STRETCH, vectors.shape[1])
        for left in range(0, count, _CACHED_ROWS):
            for i in range(max(first, left), count, 4):
                # The last row stands in for any that lie beyond it.
                a, b = vectors[i, start:stop], vectors[min(i + 1, last), start:stop]
                c, d = vectors[min(i + 2, last), start:stop], vectors[min(i + 3, last), start:stop]
                for j in range(left, min(i + 4, count, left + _CACHED_ROWS), 3):
                    p, q = vectors[j, start:stop], vectors[min(j + 1, last), start:stop]
                    r = vectors[min(j + 2, last), start:stop]
                    with_a = with_b = with_c = with_d = (0.0, 0.0, 0.0)
                    for k in range(a.size):
                        three = (p[k], q[k], r[k])
                        with_a, with_b = _plus(with_a, a[k], three), _plus(with_b, b[k], three)
                        with_c, with_d = _plus(with_c, c[k], three), _plus(with_d, d[k], three)
                    for row, sums in enumerate((with_a, with_b, with_c, with_d)):
                        for column in range(3):
                            if j + column <= i + row < count:
                                lower[i + row - first, j + column] += sums[column]


@kernel
def mirror(gram: Array, first: int, stop: int) -> None:
    """Copy these rows of the lower triangle into the upper one."""
    for i in range(first, stop):
        for j in range(i):
            gram[j, i] = gram[i, j]


_Three = tuple[float, float, float]


@kernel
def _plus(sums: _Three, factor: float, entries: _Three) -> _Three:
    (a, b, c), (p, q, r) = sums, entries
    return a + factor * p, b + factor * q, c + factor * r
