"""Designs that transform another one without copying it."""

import numpy as np

from meanwidth.core.arrays import Array, reciprocal, squared_modulus, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.designs.base import Design, Sampling, StoredColumns, by_rows
from meanwidth.designs.row_summary import Rows


class Adjusted(Design):
    """diag(row_scale) (A - 1 centre') diag(column_scale): weights, intercept and standardising."""

    def __init__(
        self,
        inner: Design,
        row_scale: Array,
        centre: Array,
        column_scale: Array,
        squared_column_norms: Array | None = None,
    ) -> None:
        self.inner, self.row_scale = inner, row_scale
        self.centre, self.column_scale = centre, column_scale
        self.is_complex, self.complex_signals = inner.is_complex, inner.complex_signals
        self.shape, self.dense, self.explicit = inner.shape, inner.dense, inner.explicit
        self.single_precision, self.summarised_rows = inner.single_precision, inner.summarised_rows
        self.tall = inner.tall
        if squared_column_norms is not None:
            self.squared_column_norms = squared_column_norms

    @property
    def signal_shape(self) -> tuple[int, ...]:
        return self.inner.signal_shape

    def forward(self, x: Array) -> Array:
        x = by_rows(self.column_scale, x) * x
        z = self.inner.forward(x)
        z -= self.centre @ x
        z *= by_rows(self.row_scale, z)
        return z

    def adjoint(self, r: Array) -> Array:
        r = by_rows(self.row_scale, r) * r
        g = self.inner.adjoint(r)
        g -= by_rows(self.centre.conj(), g) * r.sum(axis=0)
        g *= by_rows(self.column_scale, g)
        return g

    @cached_property
    def sampling(self) -> Sampling | None:
        if (inner := self.inner.sampling) is None or inner.centred:
            return None
        scales = inner.scales * self.row_scale * self.column_scale[inner.indices]
        if not self.centre.any():
            return inner._replace(scales=scales)
        shares = scales**2 * reciprocal(np.sum(scales**2, keepdims=True))
        is_mean = np.allclose(self.centre[inner.indices], shares, 1e-12, 0)
        return inner._replace(scales=scales, centred=True) if is_mean else None

    def unscaled(self) -> tuple[Array, Design, Array]:
        return self.row_scale, self.inner, self.column_scale

    def screened(self) -> Design:
        if (inner := self.inner.screened()) is self.inner:
            return self
        return Adjusted(inner, self.row_scale, self.centre, self.column_scale)

    def rough(self) -> Design:
        # The norms come first, since the pass that measures them also makes the rough copy.
        norms, inner = self.squared_column_norms, self.inner.rough()
        if inner is self.inner:
            return self
        return Adjusted(inner, self.row_scale, self.centre, self.column_scale, norms)

    def columns(self, indices: Array) -> Array:
        columns = self.inner.columns(indices)
        columns -= self.centre[indices, None]
        columns *= self.column_scale[indices, None]
        columns *= self.row_scale
        return columns

    def rows(self, block: slice) -> Array:
        rows = self.inner.rows(block) - self.centre
        rows *= self.column_scale
        rows *= self.row_scale[block, None]
        return rows

    def stored_columns(self, indices: Array) -> StoredColumns:
        if self.dense:
            return super().stored_columns(indices)
        values, rows, starts, *_ = self.inner.stored_columns(indices)
        scales = self.column_scale[indices]
        values = values * np.repeat(scales, np.diff(starts))
        values *= np.tile(self.row_scale, len(indices)) if rows is None else self.row_scale[rows]
        means: Array = (self.centre[indices] * scales).astype(self.dtype)
        return StoredColumns(
            values, rows, starts, means, self.row_scale, squared_norm(self.row_scale)
        )

    def take_columns(self, indices: Array) -> Design:
        part = self.inner.take_columns(indices)
        norms = self.squared_column_norms[indices]
        return Adjusted(
            part, self.row_scale, self.centre[indices], self.column_scale[indices], norms
        )

    def summarise(self, y: Array, weights: Array) -> Rows | None:
        unscaled = y * by_rows(reciprocal(self.row_scale), y)
        rows = self.inner.summarise(unscaled, weights * self.row_scale**2)
        return rows and rows._replace(A=(rows.A - self.centre) * self.column_scale)

    def column_squares(self, weights: Array, centre: Array, exact: bool = False) -> Array:
        rows, scales = self.row_scale, self.column_scale
        if centre.any() and not ((rows == 1).all() and scales.all()):
            return super().column_squares(weights, centre, exact)
        inner_centre = self.centre + centre * reciprocal(scales)
        return scales**2 * self.inner.column_squares(weights * rows**2, inner_centre, exact)

    @cached_property
    def column_magnitudes(self) -> Array:
        removed = squared_norm(self.row_scale) * squared_modulus(self.centre * self.column_scale)
        return np.sqrt(self.squared_column_norms + removed)


class RealParts(Design):
    """[Re A; Im A], which poses complex equations in a real unknown as real ones."""

    is_complex = False

    def __init__(self, inner: Design) -> None:
        self.inner = inner
        self.shape = (2 * inner.shape[0], inner.shape[1])
        self.dense, self.explicit = inner.dense, inner.explicit
        self.single_precision = inner.single_precision

    @property
    def signal_shape(self) -> tuple[int, ...]:
        return self.inner.signal_shape

    def forward(self, x: Array) -> Array:
        return stack_parts(self.inner.forward(x))

    def adjoint(self, r: Array) -> Array:
        real, imaginary = np.split(r, 2)
        return self.inner.adjoint(real + 1j * imaginary).real.copy()

    def columns(self, indices: Array) -> Array:
        return stack_parts(self.inner.columns(indices), axis=1)

    def rows(self, block: slice) -> Array:
        half = self.inner.shape[0]
        real = self.inner.rows(slice(min(block.start, half), min(block.stop, half))).real
        imaginary = self.inner.rows(slice(max(block.start - half, 0), max(block.stop - half, 0)))
        return np.concatenate([real, imaginary.imag])

    def take_columns(self, indices: Array) -> Design:
        return RealParts(self.inner.take_columns(indices))

    @cached_property
    def squared_column_norms(self) -> Array:
        return self.inner.squared_column_norms

    @cached_property
    def column_magnitudes(self) -> Array:
        return self.inner.column_magnitudes


def stack_parts(values: Array, axis: int = 0) -> Array:
    return np.concatenate([values.real, values.imag], axis=axis)
