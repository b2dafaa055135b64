"""The span of some pooled columns: fits within it, and what else lies in it."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, patternless, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool

# A squared cosine this small is zero to the rounding of a Gram matrix.
ORTHOGONAL_GAIN = 1e-20


class Span(NamedTuple):
    """The columns at these places of a pool, with the inverse of their Gram matrix."""

    pool: ColumnPool
    places: Array
    inverse: Array

    def solve(self, vector: Array) -> Array:
        """The coefficients that fit the vector, by the normal equations."""
        return self.inverse @ self.pool.correlate(vector)[self.places]

    def combine(self, coefficients: Array) -> Array:
        padded = np.zeros(len(self.pool), coefficients.dtype)  # This avoids a copy of the columns.
        padded[self.places] = coefficients
        return padded @ self.pool.columns

    def point(self, problem: Problem, coefficients: Array) -> Point:
        x, z = problem.zeros(), self.combine(coefficients)
        x[self.pool.indices[self.places]] = coefficients / self.pool.norms[self.places]
        return Point(problem, x, z, problem.y - z)

    def outside(self, vector: Array) -> Array:
        """The part of a vector that the columns cannot fit."""
        for _ in range(2):
            vector = vector - self.combine(self.solve(vector))
        return vector

    def probe(self, problem: Problem) -> Array:
        """A' v for a fixed v outside the span, with |v| <= 1. It is 0 for columns in the span."""
        probe: Array = patternless(problem.y.size).astype(problem.dtype)
        return problem.adjoint(self.outside(probe / squared_norm(probe) ** 0.5))
