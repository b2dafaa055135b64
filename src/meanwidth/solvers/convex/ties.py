"""Whether the optimum over a polyhedron is one of many."""

import math

import numpy as np

from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron

# Correlations this close, relative to the column and the residual, count as equal.
_TIED = 1e-9


def has_tie(
    problem: Problem, point: Point, region: Polyhedron, pool: ColumnPool, multiplier: float
) -> bool:
    """Whether an unused column could stand in for used ones, at no loss and no cost.

    Such a column meets its optimality condition with equality, and lies in their span. Only pooled
    columns are looked at: one that ties has always ranked alongside those it ties with.
    """
    x, norms = point.x[pool.indices], pool.norms
    lower, upper, costs = (values[pool.indices] for values in region[:3])
    used = (x != 0) & (lower < x) & (x < upper)
    idle = ~used & (lower < upper)
    slack = not region.spend_all and region.costs @ np.abs(point.x) < region.budget * (1 - _TIED)
    if (slack or not region.budget) and not problem.design.squared_column_norms.all():
        return bool((region.lower < region.upper)[problem.design.squared_column_norms == 0].any())
    if point.loss <= problem.zero_loss:  # every correlation is zero: look for copies instead
        places = np.flatnonzero(used)
        first, second = np.nonzero((np.abs(pool.gram[places, : len(pool)]) > 1 - 1e-14) & idle)
        prices = costs / np.where(norms > 0, norms, 1)
        return bool(
            first.size
            and (slack or np.isclose(prices[places[first]], prices[second], 1e-9, 0).any())
        )
    correlations = point.downhill[pool.indices]
    surplus = np.where(lower < 0, np.abs(correlations), correlations) - multiplier * costs
    tied = idle & (np.abs(surplus) < _TIED * math.sqrt(point.loss) * norms)
    if not tied.any():
        return False
    columns = pool.columns[used | tied]
    return bool(np.linalg.matrix_rank(columns, ORTHOGONAL) < len(columns))
