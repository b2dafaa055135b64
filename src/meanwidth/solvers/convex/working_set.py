"""The outer loop that the polyhedral solvers share: solve on few columns, then admit more."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array, largest
from meanwidth.core.jit import kernel
from meanwidth.models.duality import gap_is_closed, rounding_allowance
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool
from meanwidth.solvers.convex.polyhedron import Polyhedron, polyhedron_of, pull
from meanwidth.solvers.convex.ties import has_tie
from meanwidth.solvers.roles import Refined

_MAX_ROUNDS = 200
# Admitting fewer columns than this saves less than another round costs.
_LEAST_BATCH = 48
# Exact solves in a row that may fail to close the gap, each refining the one before.
_MAX_REFINEMENTS = 3
# Once the columns that want in are below this share of the support, the solves become exact. While
# an exact solve is cheap enough to repeat, the second share will do.
_FEW_VIOLATORS, _SOME_VIOLATORS = 0.15, 0.5
# At that moment the pool is to hold the columns that would want in at this share of the multiplier.
_NEAR_MISS = 0.93
# A Gram matrix of this many multiplications is worth shrinking, and worth doing without.
_NOTABLE_GRAM, _COSTLY_GRAM = 2**20, 2**25


@dataclass
class Restricted:
    """The problem on the pooled unit columns; an inner solver updates its point in place.

    `approximate` allows an answer that is only good to the tolerance, and is cleared if it is
    exact. `dependent` lists the columns in use that the solver found to depend on others in use.
    """

    pool: ColumnPool
    region: Polyhedron
    x: Array
    residual: Array
    multiplier: float
    approximate: bool
    dependent: Array | None = None


InnerSolver = Callable[[Restricted, Problem], bool]
"""Solves a restricted problem; returns False if it gives up."""


def solve_on_working_set(
    problem: Problem, start: Point, exactly: InnerSolver, roughly: InnerSolver | None = None
) -> Refined:
    """Alternate an inner solve with one pass over A that finds the columns most worth admitting.

    While many columns want in, both may be rough.
    """
    pool = _pool_holding(problem, start.x)
    if pool is None:
        return Refined(start, converged=False)
    region, point = polyhedron_of(problem), start
    rough_design, squares = problem.design.rough(), problem.design.squared_column_norms
    magnitudes = rounding_allowance(problem, 1.0)
    multiplier = _estimated_multiplier(region, start)
    inner, exact, refinements = None, False, 0
    for _ in range(_MAX_ROUNDS):
        if exact and inner is not None:
            if point.loss <= 0.5 * problem.zero_loss or gap_is_closed(problem, point):
                return _conclude(problem, point, region, inner)
            if refinements == _MAX_REFINEMENTS:
                return _conclude(problem, point, region, inner)
        if problem.budget.exhausted():
            break
        known = exact or (point is start and multiplier != 0)
        correlations = point.downhill if known else rough_design.adjoint(point.residual)
        screening = (correlations, region, squares, magnitudes, point.loss**0.5, pool.indices)
        scores, wanting = _scores(*screening, multiplier)
        support = int(np.count_nonzero(point.x))
        refinements = refinements + 1 if exact and not wanting else 0
        share = _FEW_VIOLATORS if _gram_cost(pool) > _COSTLY_GRAM else _SOME_VIOLATORS
        few = roughly is None or wanting <= max(4, share * support)
        if few and not exact and roughly is not None:
            scores, wanting = _scores(*screening, _NEAR_MISS * multiplier)
            _prune(pool, point.x, correlations, _NEAR_MISS * multiplier * region.costs)
        exact = few or exact
        if not _admit(pool, point.x, scores, min(wanting, _batch_size(problem, region, support))):
            break
        approximate = exact and wanting > 0 and bool(roughly) and _gram_cost(pool) > _COSTLY_GRAM
        part, entries = _restrict(region, point.x, pool.indices, pool.norms)
        inner = Restricted(pool, part, entries, point.residual.copy(), multiplier, approximate)
        solved = (exactly if exact or roughly is None else roughly)(inner, problem)
        x = _extend(region, part, inner.x, pool.indices, pool.norms)
        point, multiplier = Point(problem, x, residual=inner.residual), inner.multiplier
        if not solved:
            break
        if inner.approximate:
            point = problem.at(_pulled_inside(problem, region, x))
            point.z, point.downhill = problem.design.round_trip(point.x, problem.y)
    point = problem.at(_pulled_inside(problem, region, point.x))
    return Refined(min(point, start, key=lambda candidate: candidate.loss), converged=False)


def _pool_holding(problem: Problem, x: Array) -> ColumnPool | None:
    """The design's pool, which neighbouring problems share, with the support of x in it."""
    design = problem.design
    pool = design.remember(ColumnPool, lambda: ColumnPool(weakref.proxy(design)))
    support = np.count_nonzero(x)
    if support >= pool.capacity and pool.capacity < problem.d:
        return None
    missing = x != 0
    missing[pool.indices] = False
    unrelated = not support and problem.d > design.shape[0]
    if len(pool) and (unrelated or len(pool) + np.count_nonzero(missing) > pool.capacity):
        pool.keep(x[pool.indices] != 0)
    if support and missing.any():
        pool.add(np.flatnonzero(missing))
    return pool


def _estimated_multiplier(region: Polyhedron, point: Point) -> float:
    spent = region.costs @ np.abs(point.x)
    multiplier = float(point.downhill @ point.x / spent) if spent else 0.0
    return multiplier if region.spend_all else max(multiplier, 0.0)


def _batch_size(problem: Problem, region: Polyhedron, support: int) -> int:
    rows, d = problem.design.shape
    if not region.budget:  # with no budget to keep them out, about half of the entries move
        return max(_LEAST_BATCH, rows)
    return max(_LEAST_BATCH, min(rows // 10, d // 8), support // 2)


def _gram_cost(pool: ColumnPool) -> int:
    return (len(pool) - pool.covered) * pool.columns.size


def _prune(pool: ColumnPool, x: Array, correlations: Array, prices: Array) -> None:
    """Drop the columns that are far from wanting in, before their Gram matrix is computed."""
    if _gram_cost(pool) > _NOTABLE_GRAM:
        pooled = pool.indices
        pool.keep((x[pooled] != 0) | (np.abs(correlations[pooled]) >= prices[pooled]))


def _admit(pool: ColumnPool, x: Array, scores: Array, count: int) -> bool:
    """Pool the best columns, making room by dropping unused ones; False if there is no room."""
    if len(pool) + count > pool.capacity:
        pool.keep(x[pool.indices] != 0)
    room = pool.capacity - len(pool)
    if count and room:
        pool.add(largest(scores, min(count, room)))
    return room > 0 or not count


@kernel
def _scores(
    correlations: Array,
    region: Polyhedron,
    squared_norms: Array,
    allowance: Array,
    residual_norm: float,
    pooled: Array,
    multiplier: float,
) -> tuple[Array, int]:
    """What each column outside the pool would gain on its own, and how many would gain."""
    scores, wanting = np.empty(correlations.size), 0
    for j in range(scores.size):
        price = multiplier * region.costs[j]
        rate = pull(0.0, correlations[j], region.lower[j], region.upper[j], price)
        # Distinct scores for the rest keep their selection quick.
        wants = abs(rate) > allowance[j] * residual_norm
        scores[j] = rate * rate / squared_norms[j] if wants else -1.0 - j
    for j in pooled:
        scores[j] = -np.inf
    for j in range(scores.size):
        wanting += scores[j] >= 0
    return scores, wanting


@kernel
def _restrict(
    region: Polyhedron, x: Array, indices: Array, norms: Array
) -> tuple[Polyhedron, Array]:
    """The set and the point in the coordinates of the unit columns."""
    size = indices.size
    lower, upper, costs, entries = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for k, j in enumerate(indices):
        scale = norms[k] or 1.0
        lower[k], upper[k] = region.lower[j] * scale, region.upper[j] * scale
        costs[k], entries[k] = region.costs[j] / scale, x[j] * scale
    return Polyhedron(lower, upper, costs, region.budget, region.spend_all), entries


@kernel
def _extend(
    region: Polyhedron, part: Polyhedron, entries: Array, indices: Array, norms: Array
) -> Array:
    """The inverse of `_restrict`. An entry at a bound gets that bound exactly."""
    x = np.zeros(region.costs.size)
    for k, j in enumerate(indices):
        if entries[k] == part.lower[k]:
            x[j] = region.lower[j]
        elif entries[k] == part.upper[k]:
            x[j] = region.upper[j]
        else:
            x[j] = min(max(entries[k] / (norms[k] or 1.0), region.lower[j]), region.upper[j])
    return x


def _pulled_inside(problem: Problem, region: Polyhedron, x: Array) -> Array:
    """x in the set, by scaling: projection would wipe out the entries of the largest columns."""
    spent = region.costs @ np.abs(x)
    if spent > region.budget or (region.spend_all and spent):
        return np.where(region.costs > 0, x * (region.budget / spent), x)
    return problem.project(x) if region.spend_all else x


def _conclude(problem: Problem, point: Point, region: Polyhedron, inner: Restricted) -> Refined:
    pool, exact_data = inner.pool, point.loss <= problem.zero_loss
    if not inner.approximate:  # x moves by rounding only, so its residual still serves the proof
        if exact_data:
            point.x = _without_dust(point.x, problem.design.column_magnitudes)
        point.x = _pulled_inside(problem, region, point.x)
        point.z = (point.x[pool.indices] * pool.norms) @ pool.columns
    dependent = inner.dependent is not None and bool(point.x[inner.dependent].any())
    # Only an exact optimum with a residual has correlations that tell which columns tie.
    multiplier = None if exact_data or inner.approximate else inner.multiplier
    tied = has_tie(problem, point, region, pool, multiplier)
    return Refined(point, converged=True, ambiguous=dependent or tied)


def _without_dust(x: Array, norms: Array) -> Array:
    """An exact fit without the entries that only absorb rounding."""
    sizes = np.abs(x)
    shares = sizes * norms
    return np.where((sizes < 1e-11 * sizes.max()) & (shares < 1e-11 * shares.max()), 0, x)
