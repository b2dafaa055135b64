"""Signals that are matrices of low rank, flattened row by row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.sets.base import Ball, Count, Sized, real_dimension
from meanwidth.sets.shrinkage import shrink_magnitudes


class Spectral(Sized):
    """A family of sets defined by the singular values of the signal, read as a matrix."""

    shape: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), not {self.shape!r}")
        self._store(shape=tuple(validation.whole_number("shape", n, minimum=1) for n in self.shape))

    def check_dimension(self, d: int) -> None:
        self._require_entries(f"shape {self.shape}", self.shape[0] * self.shape[1], d)

    def singular_values(self, x: Array) -> Array:
        return np.linalg.svd(x.reshape(self.shape), compute_uv=False)

    def rank_of(self, x: Array) -> int:
        return int(np.linalg.matrix_rank(x.reshape(self.shape)))

    def structure_dimension(self, x: Array) -> int:
        rank = self.rank_of(x)
        return real_dimension(x, rank * (sum(self.shape) - rank))


@dataclass(frozen=True, eq=False, repr=False)
class NuclearBall(Spectral, Ball):
    """The matrices of this shape whose singular values sum to at most `radius`."""

    radius: float | None
    shape: tuple[int, int]

    def project_flat(self, x: Array) -> Array:
        left, values, right = np.linalg.svd(x.reshape(self.shape), full_matrices=False)
        shrunk = shrink_magnitudes(values, self.known_size)
        return x if shrunk is values else ((left * shrunk) @ right).ravel()

    def size_of(self, x: Array) -> float:
        return float(self.singular_values(x).sum())

    def dual_norm(self, g: Array) -> float:
        return float(self.singular_values(g)[0])


@dataclass(frozen=True, eq=False, repr=False)
class LowRank(Spectral, Count):
    """The matrices of this shape whose rank is at most `rank`."""

    rank: int | None
    shape: tuple[int, int]

    size_field = "rank"

    def project_flat(self, x: Array) -> Array:
        rank = self.known_size
        if rank >= min(self.shape):
            return x
        left, values, right = np.linalg.svd(x.reshape(self.shape), full_matrices=False)
        return ((left[:, :rank] * values[:rank]) @ right[:rank]).ravel()

    def size_of(self, x: Array) -> int:
        return self.rank_of(x)

    def largest_size(self, d: int) -> int:
        return int(min(self.shape))

    def degrees_of_freedom(self, x: Array) -> int:
        return self.structure_dimension(x)
