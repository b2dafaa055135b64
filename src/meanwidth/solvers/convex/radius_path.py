"""Many l1 balls on one design, which share a working set, its Gram matrix and their passes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, largest
from meanwidth.core.jit import kernel
from meanwidth.models.problem import Problem
from meanwidth.solvers.column_pool import shared_pool
from meanwidth.solvers.convex.coordinate_descent import solve_roughly
from meanwidth.solvers.convex.face_newton import FaceNewton
from meanwidth.solvers.convex.polyhedron import Polyhedron, is_polyhedral, polyhedron_of
from meanwidth.solvers.convex.restricted import Restricted
from meanwidth.solvers.convex.ties import TIED
from meanwidth.solvers.convex.working_set import NEAR_MISS, Search

_MAX_ROUNDS = 10
# A gap within this share of the tolerance stays closed when the risk is computed afresh.
_CLOSED = 0.5


class RadiusPath(NamedTuple):
    """One row or number for each ball.

    Attributes:
        bounds: Lower bounds on the loss over the ball.
        clear: Whether the fit is proved, is the only optimum, and leaves a residual. Any other is
            just a point of its ball, and has to go through the driver.
    """

    signals: Array
    losses: Array
    bounds: Array
    multipliers: Array
    clear: Array


def has_radius_path(problem: Problem) -> bool:
    """Whether this is plain least squares over an l1 ball that charges for every entry."""
    within, plain = problem.within, problem.is_quadratic and not (problem.ridge or problem.penalty)
    if not (plain and problem.design.dense and within.as_ball and within.sum_of_norms):
        return False
    problem = problem.resized(1.0)
    return is_polyhedral(problem) and bool(polyhedron_of(problem).costs.all())


def radius_path(
    problem: Problem, radii: Array | None = None, multipliers: Array | None = None
) -> RadiusPath:
    """Fit the ball of each radius, or the one at which each multiplier holds.

    Rough solves of the largest ball fill the pool. On it, each fit is a few Newton steps from the
    one before, whose Cholesky factor it extends. One matrix product with A then tests all the fits,
    and those that a column outside the pool would improve are repeated with it.
    """
    count = len(np.asarray(multipliers if radii is None else radii))
    budgets = np.full(count, np.inf) if radii is None else np.asarray(radii, float)
    floors = np.zeros(count) if multipliers is None else np.asarray(multipliers, float)
    zeros = partial(np.zeros, count)
    found = RadiusPath(np.zeros((count, problem.d)), zeros(), zeros(), zeros(), zeros(bool))
    pending = np.lexsort((-floors, budgets))[np.count_nonzero(budgets == 0) :]
    if not pending.size:
        return found
    top = problem.resized(budgets[pending[-1]], penalty=floors[pending[-1]])
    Search(top, origin := top.at(top.zeros())).begin(solve_roughly)
    pool, region, y = shared_pool(problem), polyhedron_of(top), problem.y
    for _ in range(_MAX_ROUNDS):
        if not (len(pool) and problem.budget.affords(pool.gram_cost)):
            break
        inner = Restricted(pool, region, origin, 0.0)
        entries, prices = _trace(problem, inner, budgets[pending], floors[pending])
        if not (solved := pending[: len(prices)]).size:
            break
        spent = np.abs(entries) @ inner.region.costs
        sizes = spent if radii is None else budgets[solved]
        entries *= np.divide(sizes, spent, out=np.ones(solved.size), where=spent > sizes)[:, None]
        found.signals[solved[:, None], pool.indices] = inner.unscaled(entries)
        residuals = y - entries @ pool.columns
        losses = np.einsum("ij,ij->i", residuals, residuals)

        scores = problem.design.adjoint(residuals.T)
        rounding = (np.sqrt(losses), TIED * problem.design.column_magnitudes)
        strongest, tight, wanting, offers = _screen(scores, region, prices, *rounding, pool.indices)
        with np.errstate(all="ignore"):  # An endless ball or an exact fit is not clear.
            bounds = np.fmax((residuals @ y - sizes * strongest).clip(0) ** 2 / losses, 0)
        proved = (losses - bounds <= _CLOSED * problem.tol * losses) & (losses > problem.exact_loss)
        found.clear[solved] = proved & (tight == np.count_nonzero(entries, axis=1))
        found.losses[solved], found.bounds[solved], found.multipliers[solved] = (
            losses,
            bounds,
            prices,
        )
        room = min(len(pool), pool.capacity - len(pool))
        if not (wanting.any() and offers.any() and room):
            break
        pool.add(largest(offers, min(int(np.count_nonzero(offers)), room)))
        pending = np.concatenate([solved[wanting], pending[solved.size :]])
    return found


def _trace(
    problem: Problem, inner: Restricted, budgets: Array, floors: Array
) -> tuple[Array, Array]:
    """The pooled entries and the multiplier of each fit in turn, up to the first that fails."""
    newton, entries, multipliers = FaceNewton(inner), np.empty((budgets.size, inner.x.size)), []
    for row, budget, floor in zip(entries, budgets.tolist(), floors.tolist(), strict=True):
        inner.region = inner.region._replace(budget=budget)
        if problem.budget.exhausted() or not newton.solve(floor, problem.budget.exhausted):
            break
        row[:] = inner.x
        multipliers.append(inner.multiplier)
    return entries[: len(multipliers)], np.array(multipliers)


@kernel
def _screen(
    scores: Array, region: Polyhedron, prices: Array, lengths: Array, rounding: Array, pooled: Array
) -> tuple[Array, Array, Array, Array]:
    """Test the optimality conditions, given A'r of each fit as a column.

    For each fit this returns the dual norm of A'r, how many columns meet or break their condition,
    and whether one of those lies outside the pool. Last comes how near each such column came.
    """
    strongest, tight, outside = np.zeros(prices.size), np.zeros(prices.size), np.zeros(prices.size)
    offers, unpooled = np.zeros(len(scores)), np.ones(len(scores))
    for j in pooled:
        unpooled[j] = 0
    for j in range(len(scores)):
        row, scale, offer = scores[j], 1 / region.costs[j], 0.0
        mirrored = -1.0 if region.lower[j] < 0 else 0.0
        for k in range(prices.size):
            strength = scale * max(row[k], mirrored * row[k])
            reaches = strength >= prices[k] - scale * rounding[j] * lengths[k]
            strongest[k] = max(strongest[k], strength)
            tight[k] += reaches
            outside[k] += reaches * unpooled[j]
            offer += max(strength - NEAR_MISS * prices[k], 0.0)
        offers[j] = offer * unpooled[j]
    return strongest, tight, outside > 0, offers
