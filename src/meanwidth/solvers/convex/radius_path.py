"""Many l1 balls on one design, which share a working set, its Gram matrix and their passes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, largest
from meanwidth.models.problem import Problem
from meanwidth.solvers.column_pool import shared_pool
from meanwidth.solvers.convex.coordinate_descent import coordinate_descent
from meanwidth.solvers.convex.face_newton import FaceNewton
from meanwidth.solvers.convex.polyhedron import is_polyhedral, polyhedron_of
from meanwidth.solvers.convex.restricted import Restricted
from meanwidth.solvers.convex.ties import TIED
from meanwidth.solvers.convex.working_set import NEAR_MISS

_MAX_ROUNDS = 10
# The largest ball only has to fill the pool, so it is solved to this relative gap.
_ROUGH = 1e-2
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

    The largest ball fills the pool. On that pool, each fit is a few Newton steps from the one
    before, whose Cholesky factor it extends. One matrix product with A then tests all the fits, and
    those that a column outside the pool would improve are repeated with it.
    """
    count = len(np.asarray(multipliers if radii is None else radii))
    budgets = np.full(count, np.inf) if radii is None else np.asarray(radii, float)
    floors = np.zeros(count) if multipliers is None else np.asarray(multipliers, float)
    zeros = partial(np.zeros, count)
    found = RadiusPath(np.zeros((count, problem.d)), zeros(), zeros(), zeros(), zeros(bool))
    pending = np.lexsort((-floors, budgets))[np.count_nonzero(budgets == 0) :]
    if not pending.size:
        return found
    top = problem.resized(budgets[pending[-1]], penalty=floors[pending[-1]], tol=_ROUGH)
    coordinate_descent(top, origin := top.at(top.zeros()))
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
        found.signals[solved], found.multipliers[solved] = inner.signals(entries), prices

        residuals = y - entries @ pool.columns
        found.losses[solved] = losses = np.einsum("ij,ij->i", residuals, residuals)
        scores = problem.design.adjoint(residuals.T).T
        strengths = np.abs(scores, out=scores) if region.lower[0] else scores.clip(0)
        strengths /= region.costs
        with np.errstate(all="ignore"):  # An endless ball or an exact fit is not clear.
            bounds = (residuals @ y - sizes * strengths.max(axis=1)).clip(0) ** 2 / losses
        found.bounds[solved] = bounds = np.nan_to_num(bounds)
        rounding = TIED * problem.design.column_magnitudes / region.costs
        tight = strengths >= prices[:, None] - np.sqrt(losses)[:, None] * rounding
        alone = np.count_nonzero(tight, axis=1) == np.count_nonzero(entries, axis=1)
        proved = (losses - bounds <= _CLOSED * problem.tol * losses) & (losses > problem.exact_loss)
        found.clear[solved] = alone & proved

        tight[:, pool.indices] = False
        wanting = tight.any(axis=1)
        offers = (strengths[wanting] - NEAR_MISS * prices[wanting, None]).max(axis=0, initial=0)
        offers[pool.indices] = 0
        room = min(len(pool), pool.capacity - len(pool))
        if not (batch := min(int(np.count_nonzero(offers)), room)):
            break
        pool.add(largest(offers, batch))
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
