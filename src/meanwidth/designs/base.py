"""The one interface behind which every kind of A sits."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, blocks, reciprocal, squared_modulus, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.core.capabilities import forget_descriptions
from meanwidth.designs.gram import batches_of, matrix_of, sum_of_squares
from meanwidth.designs.row_summary import Rows

# A matrix-free design of at most this many entries has its norms measured, not estimated.
_EXACT_NORM_ENTRIES = 2**18
# Random probes that estimate each squared norm to about 35%, enough to rank and precondition.
_NORM_PROBES = 16
# What a subclass loses by overriding a product, unless it provides them again itself.
_DESCRIPTIONS = (
    *("masked_transform", "sampling"),
    *("column_squares", "checked_scale", "columns", "gram"),
)


class StoredColumns(NamedTuple):
    """Columns for a kernel: column j is values[starts[j]:starts[j + 1]] - means[j] * direction.

    The values sit in the given `rows`, or fill the column if that is None. Each column is
    orthogonal to `direction`, whose squared norm is `mass`, or has a mean of zero.
    """

    values: Array
    rows: Array | None
    starts: Array
    means: Array
    direction: Array
    mass: float


class Sampling(NamedTuple):
    """Measurement i is scales[i] * x[indices[i]], and no index recurs.

    If x is a table, `labels` may hold those of its rows and those of its columns. If `centred`,
    the entries first lose their mean, with the squared scales as its weights.
    """

    indices: Array
    scales: Array
    labels: tuple[Any, Any]
    centred: bool = False


class Design(ABC):
    """An N x d matrix. A subclass needs only the two products; the rest has defaults built on them.

    Products take a flat vector, or a matrix with one vector in each column, real or complex, and
    return a new double-precision array.
    """

    shape: tuple[int, int]
    is_complex: bool = False

    complex_signals: bool = True
    """Whether the products are linear over the complex numbers, and not over the reals alone."""

    array: Array | None = None
    """The entries themselves, if they are held in memory just as the products use them."""
    dense: bool = False
    """Whether every entry is in memory, so that one copy of the whole matrix is affordable."""
    explicit: bool = False
    """Whether a column costs much less than a product."""
    tall: bool = False
    """Whether it is dense, and has so many rows that `summarise` will give a summary."""
    products: int | None = None
    """How often a user's operator has been applied; None for any other design."""
    summarised_rows: int = 0
    """If it is a summary, the rows that it stands for, whose size sets the memory of a fit."""
    single_precision: bool = False
    """Whether the user gave it in single precision, so that exact data fit only that well."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        forget_descriptions(cls, Design, ("forward", "adjoint"), _DESCRIPTIONS)

    @abstractmethod
    def forward(self, x: Array) -> Array:
        """A x."""

    @abstractmethod
    def adjoint(self, r: Array) -> Array:
        """A' r, with the conjugate transpose."""

    def normal(self, x: Array) -> Array:
        """A' A x."""
        return self.adjoint(self.forward(x))

    @property
    def signal_shape(self) -> tuple[int, ...]:
        return (self.shape[1],)

    @property
    def measurement_shape(self) -> tuple[int, ...]:
        return (self.shape[0],)

    @property
    def dtype(self) -> type:
        return complex if self.is_complex else float

    @property
    def masked_transform(self) -> Any:
        """The design itself, if it is a stack of unitary transforms of the masked signal.

        It then has the attributes and methods of `MaskedFourier`. Otherwise this is None.
        """
        return None

    @property
    def sampling(self) -> Sampling | None:
        """The entries of x, if each measurement is a multiple of one of them."""
        return None

    @property
    def scan(self) -> Any:
        """The design itself, if it is a probe that scans an object and is refined with it.

        It then has the attributes and methods of `Ptychography`. Otherwise this is None.
        """
        return None

    @property
    def symmetries(self) -> frozenset[str]:
        """Which of "scale", "shift", "flip" and "ramp" may change x unseen by the intensities."""
        return frozenset()

    def unscaled(self) -> "tuple[Array, Design, Array]":
        """(r, B, c) with A = diag(r) B diag(c), for a design that is not centred."""
        return np.ones(self.shape[0]), self, np.ones(self.shape[1])

    def screened(self) -> "Design":
        """The same matrix for a search that screens its columns many times, with a `rough` copy."""
        return self

    def rough(self) -> "Design":
        """A design with nearly the same products of real vectors and cheaper ones, or this one."""
        return self

    def checked_scale(self) -> float:
        """The size of a large column, after raising ValueError if the entries are unusable."""
        return math.sqrt(self.squared_column_norms.max())

    def columns(self, indices: Array) -> Array:
        """A new double-precision array whose rows are these columns."""
        rows, d = self.shape
        columns: Array = np.empty((len(indices), rows), self.dtype)
        for block in blocks(len(indices), max(rows, d)):
            units = np.zeros((d, block.stop - block.start))
            units[indices[block], np.arange(units.shape[1])] = 1
            columns[block] = self.forward(units).T
        return columns

    def stored_columns(self, indices: Array) -> StoredColumns:
        """These columns, as sparse as the design keeps them."""
        rows = self.shape[0]
        means: Array = np.zeros(len(indices), self.dtype)
        starts = rows * np.arange(len(indices) + 1)
        return StoredColumns(
            self.columns(indices).ravel(), None, starts, means, np.zeros(rows), 0.0
        )

    def to_array(self) -> Array:
        """The whole matrix, for a `dense` or a small design. Do not write to it."""
        return self.columns(np.arange(self.shape[1])).T

    def rows(self, block: slice) -> Array:
        """These rows of a `dense` design, in double precision. Do not write to them."""
        return self.to_array()[block]

    def gram(self, weights: Array | None = None) -> Array:
        """A' diag(weights) A."""
        rows, d = self.shape
        roots = np.ones((rows, 1)) if weights is None else np.sqrt(weights[:, None])
        if not self.dense:
            return matrix_of(lambda units: self.adjoint(roots**2 * self.forward(units)), d, rows)
        parts = (
            self.rows(block) if weights is None else self.rows(block) * roots[block]
            for block in batches_of(rows, d)
        )
        return sum_of_squares(parts, d, self.dtype)

    def row_gram(self, scales: Array) -> Array:
        """B B' for B = A diag(scales)."""
        (rows, d), scales = self.shape, scales[:, None]
        if not self.dense:
            return matrix_of(lambda units: self.forward(scales**2 * self.adjoint(units)), rows, d)
        parts = (self.columns(np.arange(d)[at]).conj() * scales[at] for at in batches_of(d, rows))
        return sum_of_squares(parts, rows, self.dtype)

    def take_rows(self, rows: Array) -> "Design":
        """The design made of these rows."""
        return _Part(self, rows, None)

    def take_columns(self, indices: Array) -> "Design":
        """The design made of these columns."""
        return _Part(self, None, indices)

    def column_squares(self, weights: Array, centre: Array, exact: bool = False) -> Array:
        """sum_i weights_i |A_ij - centre_j|^2; for a large operator an estimate, unless `exact`."""
        rows, d = self.shape
        squares = np.zeros(d)
        if exact or rows * d <= _EXACT_NORM_ENTRIES:
            for block in blocks(d, max(rows, d)):
                columns = self.columns(np.arange(block.start, block.stop))
                squares[block] = squared_modulus(columns - centre[block, None]) @ weights
            return squares
        rng, roots = np.random.default_rng(0), np.sqrt(weights)
        for _ in range(_NORM_PROBES):
            probe = roots * rng.standard_normal(rows)
            squares += squared_modulus(self.adjoint(probe) - centre.conj() * probe.sum())
        return squares / _NORM_PROBES

    @cached_property
    def squared_column_norms(self) -> Array:
        return self.column_squares(np.ones(self.shape[0]), np.zeros(self.shape[1]))

    @cached_property
    def inverse_column_norms(self) -> Array:
        """What scales each column to unit norm; 0 for a zero column."""
        return reciprocal(np.sqrt(self.squared_column_norms))

    @cached_property
    def mean_squared_column_norm(self) -> float:
        """For a large operator an estimate, from one product."""
        rows, d = self.shape
        if self.explicit or rows * d <= _EXACT_NORM_ENTRIES:
            return float(self.squared_column_norms.mean())
        probe = np.random.default_rng(0).random(d) - 0.5
        return squared_norm(self.forward(probe)) / squared_norm(probe)

    @cached_property
    def column_magnitudes(self) -> Array:
        """For each column, the norm to which the rounding error of a product is proportional."""
        return np.sqrt(self.squared_column_norms)

    def summarise(self, y: Array, weights: Array) -> Rows | None:
        """A few weighted rows with the same linear least-squares problem, if that saves work."""
        return None


def by_rows(factors: Array, values: Array) -> Array:
    """`factors` shaped to multiply the rows of a vector or of a batch of vectors."""
    return factors if values.ndim == 1 else factors[:, None]


class _Part(Design):
    """Some rows or columns of another design; None stands for all of them."""

    def __init__(self, whole: Design, rows: Array | None, columns: Array | None) -> None:
        self._whole, self._rows, self._columns = whole, rows, columns
        self.shape = (
            whole.shape[0] if rows is None else len(rows),
            whole.shape[1] if columns is None else len(columns),
        )
        self.is_complex, self.single_precision = whole.is_complex, whole.single_precision
        self.complex_signals = whole.complex_signals

    @property
    def signal_shape(self) -> tuple[int, ...]:
        return self._whole.signal_shape if self._columns is None else (self.shape[1],)

    def forward(self, x: Array) -> Array:
        z = self._whole.forward(_scatter(x, self._columns, self._whole.shape[1]))
        return z if self._rows is None else z[self._rows]

    def adjoint(self, r: Array) -> Array:
        g = self._whole.adjoint(_scatter(r, self._rows, self._whole.shape[0]))
        return g if self._columns is None else g[self._columns]


def _scatter(values: Array, places: Array | None, length: int) -> Array:
    if places is None:
        return values
    scattered = np.zeros((length, *values.shape[1:]), values.dtype)
    np.add.at(scattered, places, values)  # A resample may repeat a place.
    return scattered
