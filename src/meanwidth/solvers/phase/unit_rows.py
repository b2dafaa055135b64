"""Compact copies of a dense matrix, for searches that are limited by the speed of memory.

Unlike other designs, these take and return single-precision vectors. The copy in `Design.rough` is
not used here: its three digits can screen columns, but not fit a signal.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from meanwidth.core.arrays import CACHED_ENTRIES, Array, blocks, read_only
from meanwidth.core.caching import cached_property
from meanwidth.core.jit import kernel, modulus
from meanwidth.core.threads import in_bands
from meanwidth.designs.base import Design

_QUANTISED, _LARGEST_CODE = np.int16, 2**15 - 1
# A smaller sum of fourth powers has lost digits to underflow.
_LEAST_FOURTHS = 1e-290
# Rows are visited in runs this long, which memory delivers three times as fast as single ones,
# unless the matrix has few enough entries to stay in the cache.
_RUN, _SMALL = 32, 2**20


class SinglePrecision(Design):
    """A matrix of type float32 or complex64."""

    array: Array

    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.is_complex = array, array.shape, array.dtype.kind == "c"

    def forward(self, x: Array) -> Array:
        return (x.T @ self.array.T).T

    def adjoint(self, r: Array) -> Array:
        return (r.T.conj() @ self.array).conj().T


class UnitRows(SinglePrecision):
    """`source` times diag(`factors`), with each row divided by its norm in `row_norms`.

    With `quantise`, the matrix is first held for sweeps, in 16-bit integers with a scale for each
    row. Its `array` is then made only if a product needs it.
    """

    def __init__(self, source: Array, factors: Array, kind: type, quantise: bool) -> None:
        self.shape, self.is_complex = source.shape, kind is np.complex64
        self._source, self._kind = source, kind
        self._factors = np.repeat(factors, 1 + self.is_complex)
        if quantise:
            self._codes, self._scales, self.row_norms = self._pack(_QUANTISED)
        else:
            rows, _, self.row_norms = self._pack(np.float32)
            self.array = rows.view(kind)

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return self._pack(np.float32)[0].view(self._kind)

    def sweeper(self, rng: np.random.Generator) -> Callable[[Array, Array, Array, Array], float]:
        """Sweeps in one random order, which keeps apart neighbouring rows, as they may be alike."""
        rows, run = self.shape[0], _RUN if self._codes.size > _SMALL else 1
        order = np.add.outer(run * rng.permutation(-(-rows // run)), np.arange(run)).ravel()
        # A kernel applies each row's move while it reads the next row, so the last row is a spare.
        order = np.append(order[order < rows], order[0])
        return partial(_sweep, self._codes, self._scales, order)

    def _pack(self, kind: type) -> tuple[Array, Array, Array]:
        source, factors, count = self._source, self._factors, self.shape[0]
        packed: Array = np.empty((count, factors.size), kind)
        scales, norms = np.empty(count), np.empty(count)

        def pack(band: slice) -> None:
            for block in blocks(band.stop - band.start, self.shape[1], CACHED_ENTRIES):
                part = slice(band.start + block.start, band.start + block.stop)
                rows = np.ascontiguousarray(source[part], np.result_type(source, self._kind))
                rows = read_only(rows.view(rows.real.dtype))
                _pack_rows(rows, factors, kind is np.int16, packed[part], scales[part], norms[part])

        in_bands(pack, count, packed.size)
        return packed, scales, norms


@kernel
def _pack_rows(
    rows: Array, factors: Array, integers: bool, packed: Array, scales: Array, norms: Array
) -> None:
    for i in range(len(rows)):
        row, out, squares, fourths = rows[i], packed[i], 0.0, 0.0
        for j in range(row.size):
            square = (row[j] * factors[j]) ** 2
            squares += square
            fourths += square * square
        norms[i] = unit = np.sqrt(squares)
        if integers:  # The 4-norm bounds the largest entry, and unlike a maximum it vectorises.
            unit = (np.sqrt(np.sqrt(fourths)) if fourths > _LEAST_FOURTHS else unit) / _LARGEST_CODE
        gain, scales[i] = (1 / unit, unit / norms[i]) if unit > 0 else (0.0, 0.0)
        if integers:
            for j in range(row.size):
                out[j] = np.int32(np.rint(row[j] * factors[j] * gain))
        else:
            for j in range(row.size):
                out[j] = row[j] * factors[j] * gain


def _sweep(codes: Array, scales: Array, order: Array, c: Array, *targets: Array) -> float:
    """Move c in place, steps[i] of the way to |offsets[i] + <row i, c>| = moduli[i], row by row.

    `targets` are those offsets, moduli and steps. Returns the sum of the squared errors met on the
    way, weighted by the steps.
    """
    if codes.shape[1] == c.size:
        return _sweep_real(codes, scales, order, c, *targets)
    real, imag, is_complex = c.real.copy(), c.imag.copy(), c.dtype.kind == "c"
    loss = _sweep_complex(codes, scales, order, real, imag, is_complex, *targets)
    c[:] = real + 1j * imag if is_complex else real
    return loss


@kernel
def _sweep_real(
    rows: Array, scales: Array, order: Array, c: Array, offsets: Array, moduli: Array, steps: Array
) -> float:
    loss, move, last = 0.0, np.float32(0), rows[0]
    for i in order:
        row, dot = rows[i], np.float32(0)
        for j in range(c.size):
            c[j] += move * np.float32(last[j])
            dot += c[j] * np.float32(row[j])
        z = offsets[i] + scales[i] * dot
        error = np.copysign(moduli[i], z) - z
        loss += steps[i] * error * error
        move, last = np.float32(steps[i] * scales[i] * error), row
    return loss


@kernel
def _sweep_complex(
    rows: Array,
    scales: Array,
    order: Array,
    real: Array,
    imag: Array,
    is_complex: bool,
    offsets: Array,
    moduli: Array,
    steps: Array,
) -> float:
    # A real signal takes only the real part of a move. That is half of it, so the move is doubled.
    along, across = (1.0, np.float32(1)) if is_complex else (2.0, np.float32(0))
    loss, u, v, last = 0.0, np.float32(0), np.float32(0), rows[0]
    for i in order:
        row, p, q = rows[i], np.float32(0), np.float32(0)
        imag_u, imag_v = across * u, across * v
        for j in range(real.size):
            a, b = np.float32(last[2 * j]), np.float32(last[2 * j + 1])
            m, n = real[j] + u * a + v * b, imag[j] + imag_v * a - imag_u * b
            real[j], imag[j] = m, n
            a, b = np.float32(row[2 * j]), np.float32(row[2 * j + 1])
            p += a * m - b * n
            q += a * n + b * m
        z_real, z_imag = offsets[i].real + scales[i] * p, offsets[i].imag + scales[i] * q
        size = modulus(complex(z_real, z_imag))
        error = moduli[i] - size
        loss += steps[i] * error * error
        share = along * steps[i] * scales[i] * error / size
        u, v, last = np.float32(share * z_real), np.float32(share * z_imag), row
    return loss
