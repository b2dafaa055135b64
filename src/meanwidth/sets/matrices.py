"""Signals that are matrices of low rank, flattened row by row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import EPSILON, Array
from meanwidth.sets.base import real_dimension
from meanwidth.sets.blocks import descent_cone
from meanwidth.sets.draws import at_mean_norm, gaussian_spectra
from meanwidth.sets.families import BallOfParts, Count, Sized
from meanwidth.sets.geometry import Cone, LocalSupport, Packing, doublings

# Sketches start this wide and grow by this factor, while the matrix is that many times wider.
_FIRST_SKETCH, _GROWTH = 8, 4
# A sketch has caught the whole range once its singular values fall to this share of the largest.
_ROUNDING = 1e-14


def thin_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The singular value decomposition, which may leave out values that are zero to rounding."""
    basis, reduced = _in_its_range(matrix)
    left, values, right = np.linalg.svd(reduced, full_matrices=False)
    return left if basis is None else basis @ left, values, right


def _in_its_range(matrix: Array) -> tuple[Array | None, Array]:
    """Q and Q' X for an orthonormal Q that spans the columns of X, if few do; else None and X.

    Q spans the product of X with a Gaussian matrix, as in Halko, Martinsson and Tropp (2011).
    """
    width = _FIRST_SKETCH
    while _GROWTH * width <= min(matrix.shape):
        sketch = matrix @ np.random.default_rng(0).standard_normal((matrix.shape[1], width))
        basis, sizes, _ = np.linalg.svd(sketch, full_matrices=False)
        if sizes[-2] <= _ROUNDING * sizes[0]:
            return basis, basis.conj().T @ matrix
        width *= _GROWTH
    return None, matrix


class Spectral(Sized):
    """A family of sets defined by the singular values of the signal, read as a matrix."""

    shape: Any

    _curve: Callable[[Array, Any], LocalSupport]

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), not {self.shape!r}")
        self._store(shape=tuple(validation.whole_number("shape", n, minimum=1) for n in self.shape))

    def check_dimension(self, d: int) -> None:
        self._require_entries(f"shape {self.shape}", self.shape[0] * self.shape[1], d)

    def singular_values(self, x: Array) -> Array:
        return np.linalg.svd(_in_its_range(x.reshape(self.shape))[1], compute_uv=False)

    def part_norms(self, x: Array) -> Array:
        """The singular values that are not zero to rounding."""
        values = self.singular_values(x)
        return values[values > EPSILON * max(self.shape) * values[0]]

    def structure_dimension(self, x: Array) -> int:
        rank = self.part_norms(x).size
        return real_dimension(x, rank * (sum(self.shape) - rank))

    def local_support(self, g: Array) -> LocalSupport:
        return self._curve(np.linalg.svd(g.reshape(-1, *self.shape), compute_uv=False), 1.0)

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        values, weights = gaussian_spectra(rng, self.shape)
        return self._curve(at_mean_norm(values, d), weights)


@dataclass(frozen=True, eq=False, repr=False)
class NuclearBall(Spectral, BallOfParts):
    """The matrices of this shape whose singular values sum to at most `radius`.

    >>> NuclearBall(2, (2, 2)).project([3, 0, 0, 1])
    array([2., 0., 0., 0.])
    """

    radius: float | None = None
    shape: Any = None

    @property
    def nuclear_shape(self) -> tuple[int, int]:
        return self.shape

    def _split(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        left, values, right = thin_svd(x.reshape(self.shape))
        return values, lambda shares: ((left * (shares * values)) @ right).ravel()

    def size_of(self, x: Array) -> float:
        return float(self.singular_values(x).sum())

    def dual_norm(self, g: Array) -> float:
        return float(np.linalg.norm(g.reshape(self.shape), 2))

    def packings(self, d: int) -> list[Packing]:
        """On k rows or columns the norm is at most sqrt(k) times the Euclidean one."""
        return [
            Packing(k * max(self.shape), self.known_size / math.sqrt(k), power=0.5)
            for k in doublings(min(self.shape))
        ]

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone:
        if not self.is_tight(x0):
            return Cone.orthant(real_dimension(x0, x0.size))
        if (rank := self.part_norms(x0).size) == 0:
            return Cone.orthant(0)
        idle_shape = tuple(side - rank for side in self.shape)
        idle = real_dimension(x0, math.prod(idle_shape))
        spectra = gaussian_spectra(rng, idle_shape, x0.dtype.kind == "c")
        return descent_cone(rng, real_dimension(x0, x0.size) - idle, rank, *spectra, idle)


@dataclass(frozen=True, eq=False, repr=False)
class LowRank(Spectral, Count):
    """The matrices of this shape whose rank is at most `rank`.

    >>> LowRank(1, (2, 2)).project([3, 0, 0, 1])
    array([3., 0., 0., 0.])
    """

    rank: int | None
    shape: tuple[int, int]

    size_field = "rank"

    @property
    def factor_shape(self) -> tuple[int, int, int] | None:
        return None if self.rank is None else (self.shape[0], self.rank, self.shape[1])

    def project_flat(self, x: Array) -> Array:
        rank = self.known_size
        if rank >= min(self.shape):
            return x
        left, values, right = thin_svd(x.reshape(self.shape))
        if not values[rank:].sum() > _ROUNDING * values[0]:
            return x
        return ((left[:, :rank] * values[:rank]) @ right[:rank]).ravel()

    def largest_size(self, d: int) -> int:
        return int(min(self.shape))

    def relaxation(self, d: int) -> NuclearBall:
        return NuclearBall(None, self.shape)

    def packings(self, d: int) -> list[Packing]:
        return [Packing(min(self.known_size * max(self.shape), d))]
