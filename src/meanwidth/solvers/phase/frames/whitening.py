"""Frames with orthonormal columns, which undo any correlation or ill-conditioning of A."""

import numpy as np

from meanwidth.core.arrays import Array, blocks
from meanwidth.designs.derived import stack_parts
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.frames.balancing import balanced, remembered
from meanwidth.solvers.phase.frames.base import Frame, Stored
from meanwidth.solvers.phase.frames.unit_rows import Balanced

# The Gram matrix of a design that is not dense may have this many rows: 64 MiB if complex.
_MAX_MATRIX_FREE_COLUMNS = 2048
# Diagonalising more than this takes minutes.
_MAX_DENSE_SIDE = 6000
# The Gram matrix resolves squared singular values down to this share of the largest, and the
# singular value decomposition down to the second.
_GRAM_FLOOR, _SVD_FLOOR = 1e-13, 1e-26


class Whitened(Frame):
    """U of a balanced design U S V', applied as the design times `basis` = V / S."""

    def __init__(self, base: Balanced) -> None:
        self._base = base
        self.gains, self.field, self.wave = base.gains, base.field, base.wave
        self._squares, vectors = self._diagonalise()
        self.size = self.rank = self._squares.size
        vectors /= np.sqrt(self._squares)
        self.basis = vectors
        self.spectrum = (self._squares / self._squares.mean()).astype(np.float32)
        self.condition = base.condition * float(self._squares.max() / self._squares.min())
        self.energy = self.size / np.count_nonzero(base.row_factors)

    def _diagonalise(self) -> tuple[Array, Array]:
        base = self._base
        live = np.flatnonzero(base.column_factors)
        if not base.inner.dense or base.gains.size >= live.size:
            squares, vectors = np.linalg.eigh(self._gram())
            first = np.searchsorted(squares, _GRAM_FLOOR * squares[-1])
            if not base.inner.dense or base.size - first == live.size:
                return squares[first:], vectors[:, first:]
        matrix = base.row_factors[:, None] * base.inner.to_array() * base.column_factors
        if base.field is np.float32 and base.inner.is_complex:
            matrix = stack_parts(matrix)
        _, values, right = np.linalg.svd(matrix, full_matrices=False)
        kept = values**2 > _SVD_FLOOR * values[0] ** 2
        return values[kept] ** 2, right[kept].conj().T

    def _gram(self) -> Array:
        base = self._base
        gram = base.inner.gram(base.row_factors**2)
        gram *= base.column_factors
        gram *= base.column_factors[:, None]
        return gram if base.field is np.complex64 else gram.real

    def forward(self, c: Array) -> Array:
        return self._base.forward(c @ self.basis.T)

    def adjoint(self, r: Array) -> Array:
        base = self._base
        g = base.inner.adjoint((r * base.row_factors).T).T * base.column_factors
        return self.in_field((g.conj() @ self.basis).conj())

    def signal(self, c: Array) -> Array:
        return self._base.signal(c @ self.basis.T)

    def coordinates(self, x: Array) -> Array:
        return self.in_field((self._base.coordinates(x).conj() @ self.basis).conj() * self._squares)


class StoredWhitened(Stored, Whitened):
    """The same for a dense design, with U itself in memory."""

    def __init__(self, base: Balanced) -> None:
        super().__init__(base)
        self.matrix = np.empty((base.gains.size, self.size), self.wave)
        for block in blocks(self.size, base.gains.size):
            columns = base.inner.forward(base.column_factors[:, None] * self.basis[:, block])
            self.matrix[:, block] = base.row_factors[:, None] * columns


def can_whiten(problem: Problem) -> bool:
    base = balanced(problem)
    if base.inner.dense:
        return min(base.inner.shape) <= _MAX_DENSE_SIDE
    return base.spectrum is not None or base.size <= _MAX_MATRIX_FREE_COLUMNS


def whitened(problem: Problem, scale_columns: bool = True) -> Frame:
    """A frame with a `spectrum`, for a design that `can_whiten`."""
    base = balanced(problem, scale_columns)
    if base.spectrum is not None:
        return base
    kind = StoredWhitened if base.inner.dense else Whitened
    return remembered(problem, ("whitened", scale_columns), lambda: kind(base))
