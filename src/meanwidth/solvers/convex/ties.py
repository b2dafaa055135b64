"""Whether the optimum over a polyhedron is one of many."""

import math

import numpy as np

from meanwidth.core.arrays import Array, inner, patternless, reciprocal
from meanwidth.designs.row_kernels import product
from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron

# Correlations this close, relative to the column and the residual, count as equal.
TIED = 1e-9
# Products this close, relative to their size, come from the same column.
_IDENTICAL = 1e-13


def has_tie(
    problem: Problem, point: Point, region: Polyhedron, pool: ColumnPool, multiplier: float | None
) -> bool:
    """Whether an unused column could stand in for used ones, at no loss and no cost.

    Such a column meets its optimality condition with equality, and lies in their span. Without an
    exact multiplier, only pooled copies of used columns are found.
    """
    x, (lower, upper, costs, budget, spend_all) = point.x, region
    squares, movable = problem.design.squared_column_norms, lower < upper
    used = (x != 0) & (lower < x) & (x < upper)
    slack = not (spend_all or problem.penalty) and inner(costs, np.abs(x)) < budget * (1 - TIED)
    if (slack or not budget) and not squares.all() and movable[squares == 0].any():
        return True
    if multiplier is None:
        pooled = pool.indices
        prices = np.zeros(len(pool)) if slack else costs[pooled] * reciprocal(pool.norms)
        return _has_copy(pool.columns, used[pooled], movable[pooled], prices)
    surplus = np.where(lower < 0, np.abs(point.score), point.score) - multiplier * costs
    tied = (surplus * surplus < (TIED**2 * point.loss) * squares) & movable & ~used
    if not tied.any():
        return False
    suspects = np.flatnonzero(used | tied)
    if suspects.size > problem.y.size:
        return True
    columns = problem.design.columns(suspects) * problem.design.inverse_column_norms[suspects, None]
    return bool(np.linalg.matrix_rank(columns, ORTHOGONAL) < suspects.size)


def _has_copy(columns: Array, used: Array, movable: Array, prices: Array) -> bool:
    """Whether a used unit column has a twin of the same price, found by sorting their products
    with a vector that has no pattern.
    """
    signatures = np.abs(product(columns, patternless(columns.shape[1])))
    order = signatures.argsort()
    sizes = signatures[order]
    for place in np.flatnonzero(sizes[1:] - sizes[:-1] < _IDENTICAL * sizes[1:]):
        pair = order[place : place + 2]
        if used[pair].any() and movable[pair].all() and math.isclose(*prices[pair]):
            return True
    return False
