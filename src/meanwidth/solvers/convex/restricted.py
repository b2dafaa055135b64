"""A problem over a polyhedron, restricted to the unit columns of a pool."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron


@dataclass
class Restricted:
    """The set and a point in the coordinates of the pool; an inner solver updates it in place.

    Attributes:
        approximate: Allows an answer that is only good to the tolerance; cleared if it is exact.
        dependent: The columns in use that the solver found to depend on others in use.
    """

    pool: ColumnPool
    region: Polyhedron
    x: Array
    residual: Array
    multiplier: float
    approximate: bool
    dependent: Array | None = None

    @classmethod
    def of(
        cls, pool: ColumnPool, whole: Polyhedron, at: Point, multiplier: float, approximate: bool
    ) -> "Restricted":
        lower, upper, costs, x = _restrict(whole, at.x, pool.indices, pool.norms)
        region = Polyhedron(lower, upper, costs, whole.budget, whole.spend_all)
        return cls(pool, region, x, at.residual.copy(), multiplier, approximate)

    def signal(self, whole: Polyhedron) -> Array:
        return _extend(whole, self.x, self.pool.indices, self.pool.norms)


InnerSolver = Callable[[Restricted, Problem], bool]
"""Solves a restricted problem; returns False if it gives up."""


@kernel
def _restrict(
    whole: Polyhedron, x: Array, indices: Array, norms: Array
) -> tuple[Array, Array, Array, Array]:
    size = indices.size
    lower, upper, costs, entries = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for k, j in enumerate(indices):
        scale = norms[k] or 1.0
        lower[k], upper[k] = whole.lower[j] * scale, whole.upper[j] * scale
        costs[k], entries[k] = whole.costs[j] / scale, x[j] * scale
    return lower, upper, costs, entries


@kernel
def _extend(whole: Polyhedron, entries: Array, indices: Array, norms: Array) -> Array:
    """The inverse of `_restrict`. An entry at a bound gets that bound exactly."""
    x = np.zeros(whole.costs.size)
    for k, j in enumerate(indices):
        scale, lower, upper = norms[k] or 1.0, whole.lower[j], whole.upper[j]
        if entries[k] <= lower * scale:
            x[j] = lower
        elif entries[k] >= upper * scale:
            x[j] = upper
        else:
            x[j] = min(max(entries[k] / scale, lower), upper)
    return x
