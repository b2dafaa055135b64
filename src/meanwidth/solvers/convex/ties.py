"""Whether the optimum over a polyhedron is one of many."""

import math

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.designs.row_kernels import product
from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron

# Correlations this close, relative to the column and the residual, count as equal.
_TIED = 1e-9
# Products this close, relative to their size, come from the same column.
_IDENTICAL = 1e-13


def has_tie(
    problem: Problem, point: Point, region: Polyhedron, pool: ColumnPool, multiplier: float | None
) -> bool:
    """Whether an unused column could stand in for used ones, at no loss and no cost.

    Such a column meets its optimality condition with equality, and lies in their span. Only pooled
    columns are looked at: one that ties has always ranked alongside those it ties with.
    Without an exact multiplier, only copies of used columns are found.
    """
    x, norms = point.x[pool.indices], pool.norms
    lower, upper, costs = (values[pool.indices] for values in region[:3])
    used = (x != 0) & (lower < x) & (x < upper)
    idle = ~used & (lower < upper)
    slack = not region.spend_all and region.costs @ np.abs(point.x) < region.budget * (1 - _TIED)
    if (slack or not region.budget) and not problem.design.squared_column_norms.all():
        return bool((region.lower < region.upper)[problem.design.squared_column_norms == 0].any())
    if multiplier is None:
        prices = np.zeros(x.size) if slack else costs * reciprocal(norms)
        return _has_copy(pool.columns, used, lower < upper, prices)
    correlations = point.downhill[pool.indices]
    surplus = np.where(lower < 0, np.abs(correlations), correlations) - multiplier * costs
    tied = idle & (np.abs(surplus) < _TIED * math.sqrt(point.loss) * norms)
    if not tied.any():
        return False
    columns = pool.columns[used | tied]
    return bool(np.linalg.matrix_rank(columns, ORTHOGONAL) < len(columns))


def _has_copy(columns: Array, used: Array, movable: Array, prices: Array) -> bool:
    """Whether a used unit column has a twin of the same price, found by sorting their products
    with a vector that has no pattern.
    """
    signatures = np.abs(product(columns, np.sin(np.arange(1.0, columns.shape[1] + 1) ** 2)))
    order = signatures.argsort()
    sizes = signatures[order]
    for place in np.flatnonzero(sizes[1:] - sizes[:-1] < _IDENTICAL * sizes[1:]):
        pair = order[place : place + 2]
        if used[pair].any() and movable[pair].all() and math.isclose(*prices[pair]):
            return True
    return False
