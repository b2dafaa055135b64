"""What a frame provides."""

from abc import ABC, abstractmethod

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.core.caching import cached_property


class Frame(ABC):
    """Coordinates c for the signal, and a matrix B with A signal(c) = gains * (B c).

    Every method takes a batch, with one vector in each row.

    Attributes:
        gains: The length of each row of A; 0 for a row that measures nothing.
        size: The number of coordinates.
        rank: The rank of B, if known.
        energy: The mean squared norm of the rows of B.
        condition: The most by which a relative squared error in x can exceed that in c.
        spectrum: If the columns of B are orthonormal or zero, the relative power that each
            carries of an isotropic signal; otherwise None.
        field: The single-precision type of c.
        wave: The single-precision type of B c.
    """

    gains: Array
    size: int
    rank: int | None = None
    energy: float = 1.0
    condition: float = 1.0
    spectrum: Array | None = None
    field: type
    wave: type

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

    @property
    def parts(self) -> int:
        """2 if a real signal meets both parts of each complex measurement, and otherwise 1."""
        return 1 if self.wave is self.field else 2

    @abstractmethod
    def forward(self, c: Array) -> Array:
        """B c."""

    @abstractmethod
    def adjoint(self, r: Array) -> Array:
        """B' r, in the field of c."""

    @abstractmethod
    def signal(self, c: Array) -> Array:
        """x, in double precision."""

    @abstractmethod
    def coordinates(self, x: Array) -> Array:
        """The c whose signal has the measurements of x."""

    def random(self, rng: np.random.Generator) -> Array:
        """A batch of one Gaussian c whose measurements have a mean square of about 1."""
        parts = 2 if self.field is np.complex64 else 1
        c: Array = rng.standard_normal((1, parts * self.size), np.float32).view(self.field)
        return c / np.float32(np.sqrt(parts * self.energy))

    def in_field(self, c: Array) -> Array:
        return np.ascontiguousarray(c if self.field is np.complex64 else c.real, self.field)


class Stored(Frame):
    """A frame whose `matrix` is B."""

    matrix: Array

    def forward(self, c: Array) -> Array:
        return c @ self.matrix.T

    def adjoint(self, r: Array) -> Array:
        if self.wave is np.complex64:
            return self.in_field((r.conj() @ self.matrix).conj())
        return r @ self.matrix
