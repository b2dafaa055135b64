"""The outer loop that the polyhedral solvers share: solve on few columns, then admit more."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array, largest, reciprocal
from meanwidth.models.duality import gap_is_closed, rounding_allowance
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron, polyhedron_of, violations
from meanwidth.solvers.convex.ties import has_tie
from meanwidth.solvers.roles import Refined

_MAX_ROUNDS = 200
# Exact solves in a row that may fail to close the gap, each refining the one before.
_MAX_REFINEMENTS = 3
# Once the columns that want in are below this share of the support, the solves become exact.
_FEW_VIOLATORS = 0.15
# At that moment, columns that would want in at this share of the multiplier are admitted too.
_NEAR_MISS = 0.9


@dataclass
class Restricted:
    """The problem on the pooled unit columns; an inner solver updates its point in place."""

    pool: ColumnPool
    region: Polyhedron
    x: Array
    residual: Array
    multiplier: float
    dependent: bool = False
    """Whether the solver met dependent columns among those in use."""


InnerSolver = Callable[[Problem, Restricted, bool], bool]
"""Solves a restricted problem, roughly or (if told to) exactly; returns False if it gives up."""


def solve_on_working_set(
    problem: Problem, start: Point, solve: InnerSolver, always_exact: bool = False
) -> Refined:
    """Alternate an inner solve with one pass over A that finds the columns most worth admitting."""
    region, point = polyhedron_of(problem), start
    pool = _pool_holding(problem, start.x)
    if pool is None:
        return Refined(start, converged=False)
    weights = reciprocal(np.sqrt(problem.design.squared_column_norms))
    multiplier = _estimated_multiplier(region, start)
    inner: Restricted | None = None
    feasible, refinements = True, 0
    for _ in range(_MAX_ROUNDS):
        scores = violations(point.x, point.downhill, region, multiplier)
        scores[pool.indices] = 0
        wanting = np.count_nonzero(scores > rounding_allowance(problem, point.loss))
        if feasible and inner is not None:
            refinements = 0 if wanting else refinements + 1
            if gap_is_closed(problem, point) or refinements > _MAX_REFINEMENTS:
                return _conclude(problem, point, region, inner)
        if problem.budget.exhausted():
            break
        support = np.count_nonzero(point.x)
        exact = always_exact or wanting <= max(4, _FEW_VIOLATORS * support)
        if exact and not feasible:
            scores = violations(point.x, point.downhill, region, _NEAR_MISS * multiplier)
            scores[pool.indices] = 0
        if wanting or not feasible:
            count = min(np.count_nonzero(scores), _batch_size(problem, region, support))
            if not _admit(pool, point.x, scores * (weights + (weights == 0)), count):
                break
        scales = np.where(pool.norms > 0, pool.norms, 1)
        part = region.part(pool.indices, scales)
        inner = Restricted(
            pool, part, point.x[pool.indices] * scales, point.residual.copy(), multiplier
        )
        solved = solve(problem, inner, exact)
        x = problem.zeros()
        x[pool.indices] = inner.x / scales
        # Dividing by the norm need not give back a bound exactly.
        for bound, scaled in ((region.lower, part.lower), (region.upper, part.upper)):
            at_bound = pool.indices[inner.x == scaled]
            x[at_bound] = bound[at_bound]
        point, multiplier = Point(problem, x, residual=inner.residual), inner.multiplier
        feasible = exact and solved
        if not solved:
            break
        if feasible and point.loss <= 0.5 * problem.zero_loss:
            return _conclude(problem, point, region, inner)
    point = problem.at(_pulled_inside(problem, region, point.x))
    return Refined(min(point, start, key=lambda candidate: candidate.loss), converged=False)


def _pool_holding(problem: Problem, x: Array) -> ColumnPool | None:
    """The design's pool, which neighbouring problems share, with the support of x in it."""
    design = problem.design
    pool = design.remember(ColumnPool, lambda: ColumnPool(design))
    if np.count_nonzero(x) >= pool.capacity and pool.capacity < problem.d:
        return None
    missing = x != 0
    missing[pool.indices] = False
    unrelated = not x.any() and problem.d > design.shape[0]
    if unrelated or len(pool) + np.count_nonzero(missing) > pool.capacity:
        pool.keep(x[pool.indices] != 0)
    if missing.any():
        pool.add(np.flatnonzero(missing))
    return pool


def _estimated_multiplier(region: Polyhedron, point: Point) -> float:
    spent = region.costs @ np.abs(point.x)
    multiplier = float(point.downhill @ point.x / spent) if spent else 0.0
    return multiplier if region.spend_all else max(multiplier, 0.0)


def _batch_size(problem: Problem, region: Polyhedron, support: int) -> int:
    rows, d = problem.design.shape
    if not region.budget:  # with no budget to keep them out, about half of the entries move
        return rows
    return max(24, min(rows // 8, d // 8), support // 2)


def _admit(pool: ColumnPool, x: Array, scores: Array, count: int) -> bool:
    """Pool the best columns, making room by dropping unused ones; False if there is no room."""
    if len(pool) + count > pool.capacity:
        pool.keep(x[pool.indices] != 0)
    room = pool.capacity - len(pool)
    if count and room:
        pool.add(largest(scores, min(count, room)))
    return room > 0 or not count


def _pulled_inside(problem: Problem, region: Polyhedron, x: Array) -> Array:
    """x in the set, by scaling: projection would wipe out the entries of the largest columns."""
    spent = region.costs @ np.abs(x)
    if spent > region.budget or (region.spend_all and spent):
        return np.where(region.costs > 0, x * (region.budget / spent), x)
    return problem.project(x) if region.spend_all else x


def _conclude(problem: Problem, point: Point, region: Polyhedron, inner: Restricted) -> Refined:
    x = point.x
    if point.loss <= problem.zero_loss:
        x = _without_dust(x, problem.design.column_magnitudes)
    if (inside := _pulled_inside(problem, region, x)) is not point.x:
        moved = Point(problem, inside, residual=point.residual)  # it moved by rounding only
        if point.loss > problem.zero_loss:
            moved.downhill = point.downhill
        point = moved
    ambiguous = inner.dependent or has_tie(problem, point, region, inner.pool, inner.multiplier)
    return Refined(point, converged=True, ambiguous=ambiguous)


def _without_dust(x: Array, norms: Array) -> Array:
    """An exact fit without the entries that only absorb rounding."""
    sizes = np.abs(x)
    shares = sizes * norms
    return np.where((sizes < 1e-11 * sizes.max()) & (shares < 1e-11 * shares.max()), 0, x)
