"""The frame of a dense design: a compact copy with unit rows."""

import numpy as np

from meanwidth.core.arrays import CACHED_ENTRIES, Array, blocks, read_only
from meanwidth.core.caching import cached_property
from meanwidth.core.jit import kernel
from meanwidth.core.threads import in_bands
from meanwidth.designs import Dense
from meanwidth.solvers.phase.frames.base import Stored
from meanwidth.solvers.phase.frames.unit_rows import Balanced

# Rows looked at for one without zeros.
_SAMPLED_ROWS = 8
# The largest 16-bit code, and the least sum of fourth powers that has not lost digits to underflow.
_LARGEST_CODE, _LEAST_FOURTHS = 2**15 - 1, 1e-290


class PackedRows(Stored, Balanced):
    """A dense design, copied into unit rows.

    Sweeps are limited by the speed of memory, so a tall design is first copied as 16-bit `codes`,
    with B = diag(`code_scales`) `codes`; complex entries are pairs.
    """

    inner: Dense

    def _row_norms(self) -> Array:
        if self.inner.shape[0] > self.size:
            self.codes, self.code_scales, norms = self._pack(np.int16)
        else:
            rows, _, norms = self._pack(np.float32)
            self.matrix = rows.view(self.wave)
        return norms

    @cached_property
    def matrix(self) -> Array:  # type: ignore[override]
        return self._pack(np.float32)[0].view(self.wave)

    @cached_property
    def has_full_row(self) -> bool:
        """Whether one of a few rows involves every entry, so that no part has a sign of its own."""
        sample = self.inner.array[:: max(self.gains.size // _SAMPLED_ROWS, 1)]
        return bool(np.count_nonzero(sample, axis=1).max() == self.live)

    def _pack(self, kind: type) -> tuple[Array, Array, Array]:
        factors = np.repeat(self.column_factors, 2 if self.wave is np.complex64 else 1)
        array, count = self.inner.array, self.inner.shape[0]
        packed: Array = np.empty((count, factors.size), kind)
        scales, norms = np.empty(count), np.empty(count)

        def pack(band: slice) -> None:
            for block in blocks(band.stop - band.start, self.size, CACHED_ENTRIES):
                part = slice(band.start + block.start, band.start + block.stop)
                rows = np.ascontiguousarray(array[part], np.result_type(array, self.wave))
                rows = read_only(rows.view(rows.real.dtype))
                _pack_rows(rows, factors, kind is np.int16, packed[part], scales[part], norms[part])

        in_bands(pack, count, packed.size)
        return packed, scales, norms

    def _find_diagonal(self, row_norms: Array) -> Array:
        return row_norms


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
        if integers:  # the 4-norm bounds the largest entry, and unlike a maximum it vectorises
            unit = (np.sqrt(np.sqrt(fourths)) if fourths > _LEAST_FOURTHS else unit) / _LARGEST_CODE
        gain, scales[i] = (1 / unit, unit / norms[i]) if unit > 0 else (0.0, 0.0)
        if integers:
            for j in range(row.size):
                out[j] = np.int32(np.rint(row[j] * factors[j] * gain))
        else:
            for j in range(row.size):
                out[j] = row[j] * factors[j] * gain
