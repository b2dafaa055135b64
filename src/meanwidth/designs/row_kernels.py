"""Passes over a C-ordered matrix that BLAS has no routine for."""

from functools import reduce
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel, square
from meanwidth.core.threads import in_bands

# A product reads so fast that, in deciding on threads, this many bytes count as one entry.
_BYTES_PER_ENTRY = 8


@kernel
def _narrow(value: float) -> Any:
    """bfloat16: the upper half of the nearest float32, with its range and 8 bits of precision."""
    return np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16)


@kernel
def _widen(entry: Any) -> Any:
    """A stored entry as a number; 16-bit integers hold bfloat16."""
    if isinstance(entry, np.uint16):
        return np.uint32(np.uint32(entry) << np.uint32(16)).view(np.float32)
    return entry


@kernel
def measure_rows(
    matrix: Array, weights: Array, centre: Array, out: Array, rough: Array | None
) -> None:
    """out_j = sum_i weights_i |M_ji - centre_j|^2, and M - centre in bfloat16 if asked for."""
    for j in range(len(matrix)):
        row, mean, total = matrix[j], centre[j], 0.0
        for i in range(row.size):
            deviation = row[i] - mean
            total += weights[i] * square(deviation)
            if rough is not None:
                rough[j, i] = _narrow(deviation)
        out[j] = total


@kernel
def measure_columns(
    matrix: Array, weights: Array, centre: Array, out: Array, rough: Array | None
) -> None:
    """out_j += sum_i weights_i |M_ij - centre_j|^2, and M - centre in bfloat16 if asked for."""
    for i in range(len(matrix)):
        row, weight = matrix[i], weights[i]
        for j in range(out.size):
            deviation = row[j] - centre[j]
            out[j] += weight * square(deviation)
            if rough is not None:
                rough[i, j] = _narrow(deviation)


@kernel
def dot_rows(matrix: Array, vector: Array, out: Array) -> None:
    """out = M vector, summed in the precision of `out`, which starts at zero."""
    last, quarter = len(matrix) - 1, (len(matrix) + 3) // 4
    # Four rows share each reading of the vector. Far apart, they make four long streams to fetch.
    for i in range(quarter):
        second, third = min(i + quarter, last), min(i + 2 * quarter, last)
        fourth = min(i + 3 * quarter, last)
        a, b, c, d = matrix[i], matrix[second], matrix[third], matrix[fourth]
        with_a = with_b = with_c = with_d = out[i]
        for j in range(vector.size):
            with_a += _widen(a[j]) * vector[j]
            with_b += _widen(b[j]) * vector[j]
            with_c += _widen(c[j]) * vector[j]
            with_d += _widen(d[j]) * vector[j]
        out[i], out[second], out[third], out[fourth] = with_a, with_b, with_c, with_d


@kernel
def combine_rows(matrix: Array, rows: Array, factors: Array, out: Array) -> None:
    """Add factors_i M_i to `out` for each i in `rows`."""
    quarter = rows.size // 4
    for k in range(quarter):
        p, q, r, s = rows[k], rows[k + quarter], rows[k + 2 * quarter], rows[k + 3 * quarter]
        a, b, c, d = matrix[p], matrix[q], matrix[r], matrix[s]
        of_a, of_b, of_c, of_d = factors[p], factors[q], factors[r], factors[s]
        for j in range(out.size):
            first = of_a * _widen(a[j]) + of_b * _widen(b[j])
            out[j] += first + of_c * _widen(c[j]) + of_d * _widen(d[j])
    for i in rows[4 * quarter :]:
        a, of_a = matrix[i], factors[i]
        for j in range(out.size):
            out[j] += of_a * _widen(a[j])


def product(matrix: Array, vector: Array) -> Array:
    """matrix @ vector in the precision of the vector, for a matrix in either order."""
    vector = np.ascontiguousarray(vector)
    if matrix.flags.c_contiguous:
        out = np.zeros(len(matrix), vector.dtype)
        in_bands(
            lambda rows: dot_rows(matrix[rows], vector, out[rows]),
            len(matrix),
            matrix.nbytes // _BYTES_PER_ENTRY,
        )
        return out
    used, out_bytes = np.flatnonzero(vector), len(matrix) * matrix.itemsize

    def combine(band: slice) -> Array:
        out = np.zeros(len(matrix), vector.dtype)
        combine_rows(matrix.T, used[band], vector, out)
        return out

    return reduce(np.add, in_bands(combine, used.size, used.size * out_bytes // _BYTES_PER_ENTRY))
