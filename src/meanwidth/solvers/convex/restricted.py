"""A problem over a polyhedron, restricted to the unit columns of a pool."""

from collections.abc import Callable

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Point, Problem
from meanwidth.sets.bounded_count import restricted
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron, from_units, in_units


class Restricted:
    """The set and a point in the coordinates of the pool; an inner solver updates it in place.

    Attributes:
        approximate: Allows an answer that is only good to the tolerance; cleared if it is exact.
        dependent: The columns in use that the solver found to depend on others in use.
    """

    approximate = False
    dependent: Array | None = None

    def __init__(self, pool: ColumnPool, whole: Polyhedron, at: Point, multiplier: float) -> None:
        self._part = restricted(whole, pool.indices)
        self._scales = np.where(pool.norms > 0, pool.norms, 1.0)
        self.region, self.x = in_units(self._part, self._scales), at.x[pool.indices] * self._scales
        self.pool, self.residual, self.multiplier = pool, at.residual.copy(), multiplier

    def unscaled(self, entries: Array) -> Array:
        """Pooled entries, or rows of them, in the units of the problem."""
        return from_units(self._part, self._scales, entries)


InnerSolver = Callable[[Restricted, Problem], bool]
"""Solves a restricted problem; returns False if it gives up."""
