"""The coordinates in which phase solvers search.

A phaseless measurement can be rescaled but not mixed with others, so rows are only brought to unit
norm. The unknown can be changed freely, so `balancing` scales the columns, and `whitening` makes
them orthonormal.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.core.caching import cached_property
from meanwidth.designs.derived import Adjusted


@dataclass(frozen=True, eq=False)
class Frame:
    """A design B and a change of coordinates, such that A signal(c) = gains * (B c).

    A frame is no second kind of `Design`. It holds one for its products, and adds what a design
    does not have: the way from c to x, and batches with one single-precision vector in each row.

    Attributes:
        design: B, as a `Design` whose products need be right only to single precision.
        scaled: The user's matrix with its rows and columns scaled, in double precision. It equals
            B, unless there is a `basis`.
        gains: The length of each row of A, which is 0 for a row that measures nothing.
        field: The single-precision type of c.
        wave: The single-precision type of B c.
        free: A mask of the entries of x that have a column in `scaled`.
        units: The factors that turn the coordinates of `scaled` into those entries.
        spectrum: If the columns of B are orthonormal or zero, the power that each carries of an
            isotropic signal. Otherwise it is None.
        basis: In a whitened frame, the matrix for which B = `scaled` `basis`.
    """

    design: Any
    scaled: Adjusted
    gains: Array
    field: type
    wave: type
    free: Array
    units: Array
    spectrum: Array | None = None
    basis: Array | None = None

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return int(self.design.shape[1])

    @property
    def parts(self) -> int:
        """2 if a real signal meets both parts of each complex measurement, and otherwise 1."""
        return 1 if self.wave is self.field else 2

    @property
    def is_stored(self) -> bool:
        """Whether B is held in memory, as `design.array`."""
        return self.scaled.inner.array is not None

    @property
    def mask_count(self) -> int:
        """The number of masks if B is a `masked_transform`, and otherwise 0."""
        return len(self.design.masks) if self.design.masked_transform else 0

    @cached_property
    def live(self) -> int:
        """The number of entries of x that are both free and measured."""
        return int(np.count_nonzero(self.units))

    @cached_property
    def rank(self) -> int:
        """The rank of B if it has a `spectrum`, and otherwise an upper bound."""
        return self.live if self.spectrum is None else int(np.count_nonzero(self.spectrum))

    @cached_property
    def energy(self) -> float:
        """The mean squared norm of the rows of B."""
        rows = int(np.count_nonzero(self.scaled.row_scale))
        return 1.0 if self.spectrum is None else max(self.rank, 1) / rows

    @property
    def gain(self) -> float:
        """The norm of a c whose measurements have a mean square of about 1."""
        return (self.live / self.energy) ** 0.5

    @cached_property
    def condition(self) -> float:
        """The most by which a relative squared error in x can exceed that in c."""
        return _ratio(self.units) ** 2 * (1.0 if self.spectrum is None else _ratio(self.spectrum))

    @cached_property
    def top_gain(self) -> float:
        return float(self.gains.max()) or 1.0

    @cached_property
    def per_gain(self) -> Array:
        return reciprocal(self.gains)

    @cached_property
    def powers(self) -> Array:
        """The squared gains, relative to the largest."""
        return (self.gains / self.top_gain) ** 2

    @cached_property
    def per_power(self) -> Array:
        return reciprocal(self.powers)

    def forward(self, c: Array) -> Array:
        return np.ascontiguousarray(self.design.forward(self.in_field(c).T).T, self.wave)

    def adjoint(self, r: Array) -> Array:
        return self.in_field(self.design.adjoint(np.asarray(r, self.wave).T).T)

    def signal(self, c: Array) -> Array:
        """The x with these coordinates, in double precision."""
        entries = (c if self.basis is None else c @ self.basis.T) * self.units
        if self.units.size == self.free.size:
            return entries
        x = np.zeros((len(c), self.free.size), entries.dtype)
        x[:, self.free] = entries
        return x

    def coordinates(self, x: Array) -> Array:
        """The c whose signal has the measurements of x."""
        c = self.in_field(np.compress(self.free, x, axis=1) * reciprocal(self.units))
        if self.basis is None:
            return c
        return self.in_field((c.conj() @ self.basis).conj() * self.spectrum)

    def random(self, rng: np.random.Generator) -> Array:
        """A batch of one Gaussian c whose measurements have a mean square of about 1."""
        parts = 2 if self.field is np.complex64 else 1
        c: Array = rng.standard_normal((1, parts * self.size), np.float32).view(self.field)
        return c / np.float32(np.sqrt(parts * self.energy))

    def in_field(self, c: Array) -> Array:
        return np.ascontiguousarray(c if self.field is np.complex64 else c.real, self.field)


def _ratio(values: Array) -> float:
    """The largest of these values over the least positive one."""
    return float(values.max()) / float(values[values > 0].min()) if values.any() else 1.0
