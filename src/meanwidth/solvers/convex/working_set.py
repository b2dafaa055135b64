"""The outer loop that the polyhedral solvers share: solve on few columns, then admit more.

Sums of norms choose their columns by `working_blocks` instead. They keep no pool, since they need
no Gram matrix and leave sparse columns sparse, and they have no face on which to solve exactly.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, inner, largest, squared_norm
from meanwidth.designs import Dense
from meanwidth.models.duality import ORTHOGONAL, gap_is_closed, without_rounding
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import shared_pool
from meanwidth.solvers.convex.polyhedron import polyhedron_of, reduced_gradients
from meanwidth.solvers.convex.restricted import InnerSolver, Restricted
from meanwidth.solvers.convex.ties import has_tie
from meanwidth.solvers.roles import Refined

_MAX_ROUNDS = 200
# From the first length on, the rounds of a search cost as much as a summary of so many columns, and
# each pooled column as much as the third number of them.
_LONG_COLUMNS, _FEW_COLUMNS, _POOLED_COST = 5000, 600, 2
# Admitting fewer columns than this saves less than another round costs. Beyond it, a round admits
# these shares of the rows or of the columns, whichever is less, or of the support.
_LEAST_BATCH = 48
_ROW_SHARE, _COLUMN_SHARE, _SUPPORT_SHARE = 1 / 10, 1 / 8, 1 / 2
# An exact solve is dear, so one that used the whole pool admits this multiple of it.
_SHARE_IF_ALL_USED = 2
# This many exact solves in a row may fail to close the gap. Each refines the one before.
_MAX_REFINEMENTS = 3
# An updated residual may be off by this share of itself, or of the loss that counts as zero.
_DRIFT, _EXACT_DRIFT = 1e-8, 1e-2
# Solves become exact once only this many columns, or this share of the support, are violators:
# columns outside the pool that break their optimality conditions.
_FEW, _FEW_PER_USED = 32, 0.15
# The pool then takes in the columns that would be violators at this share of the multiplier.
NEAR_MISS = 0.9
# A Gram matrix of this many multiplications is worth doing without.
_COSTLY_GRAM = 2**25
# To fetch an entry and sweep over it takes as long as this many multiplications in BLAS.
_ROUND_COST = 500


def solve_on_working_set(
    problem: Problem, start: Point, exactly: InnerSolver, roughly: InnerSolver | None = None
) -> Refined:
    """Alternate an inner solve with one pass over A that finds the columns most worth admitting.

    While many columns violate their optimality conditions, both may be rough. A tall A is
    searched through a summary of its rows once that costs less than the pool, or if the pool cannot
    hold the columns that are needed.
    """
    search = Search(problem, start)
    if search.begin(roughly) and (part := search.finish(exactly, may_approximate=bool(roughly))):
        return search.conclusion(part)
    best = min(problem.at(search.inside()), start, key=lambda point: point.loss)
    if (small := search.summary) is None:
        return Refined(best, converged=False)
    refined = solve_on_working_set(small, small.at(best.x), exactly)
    return replace(refined, point=problem.at(refined.point.x))


def known_summary(problem: Problem) -> Problem | None:
    """The problem on a summary of its rows, if a search has made one for this y."""
    kept: dict[str, Any] = problem.derived(known_summary, dict)
    if kept.get("y") is not problem.y:
        return None
    return replace(problem.observing(y=kept["target"]), design=kept["design"], tol=problem.tol / 2)


def _new_summary(problem: Problem) -> Problem | None:
    kept: dict[str, Any] = problem.derived(known_summary, dict)
    problem.workspace.release(kept.get("design"))
    kept.clear()
    if rows := problem.design.summarise(problem.y, np.ones(count := problem.y.size)):
        root = np.sqrt(rows.weights[0])
        kept.update(y=problem.y, design=Dense(root * rows.A, count), target=root * rows.y)
    return known_summary(problem)


class Search:
    """A point, its multiplier, and the design's pool, which neighbouring problems share.

    Each step returns whether the search can go on.
    """

    def __init__(self, problem: Problem, start: Point) -> None:
        self._problem, self._region, self._point = problem, polyhedron_of(problem), start
        self._pool = shared_pool(problem)
        self._multiplier, self._proved = problem.penalty, False
        self._violators, self._gains = np.empty(0, np.intp), np.empty(0)
        self.summary: Problem | None = None

    def begin(self, roughly: InnerSolver | None) -> bool:
        """Fill the pool for the first exact solve, through rough ones if there is such a solver."""
        if not self._hold_start():
            return False
        rough = self._problem.design.rough()
        if roughly is None:
            self._screen(self._point.score, self._multiplier)
            return self._admit()
        # If there is a multiplier, its estimate has computed the exact correlations already.
        known = self._multiplier != 0 and self._point.x.any()
        for _ in range(_MAX_ROUNDS):
            correlations = self._point.score if known else rough.adjoint(self._point.residual)
            self._screen(correlations, self._multiplier)
            known = False
            if self._violators.size <= max(_FEW, _FEW_PER_USED * np.count_nonzero(self._point.x)):
                return self._gather_near_misses(correlations)
            if not (self._admit(exact=False) and self._solve(roughly, approximate=False)):
                break
        return False

    def finish(self, exactly: InnerSolver, may_approximate: bool) -> Restricted | None:
        """Solve and admit until the gap closes or no violator is left; return the last solve."""
        problem, refinements = self._problem, 0
        for _ in range(_MAX_ROUNDS):
            growing = self._violators.size > 0
            costly = may_approximate and growing and self._pool.gram_cost > _COSTLY_GRAM
            if not (part := self._solve(exactly, approximate=costly)):
                break
            if part.approximate:
                self._point = problem.at(self.inside())
            is_last, self._proved = refinements == _MAX_REFINEMENTS, self._is_proved()
            done = is_last or self._proved
            if not part.approximate and (done or not growing):
                done &= self._settle(is_last)
            if done:
                return part
            self._screen(self._point.score, self._multiplier)
            if not self._admit():
                break
            refinements = 0 if self._violators.size else refinements + 1
        return None

    def conclusion(self, part: Restricted) -> Refined:
        problem, point, pool = self._problem, self._point, self._pool
        exact_data = point.loss <= problem.zero_loss
        dependent = part.dependent is not None and bool(point.x[part.dependent].any())
        # Only an exact optimum with a residual has correlations that tell which columns tie.
        multiplier = None if exact_data or part.approximate else part.multiplier
        tied = has_tie(problem, point, self._region, pool, multiplier)
        return Refined(point, converged=self._proved, ambiguous=dependent or tied)

    def inside(self) -> Array:
        """x in the set, by scaling: projection would erase the entries of the largest columns."""
        x, (lower, upper, costs, budget, spend_all) = self._point.x, self._region
        paid = costs * np.abs(x)
        movable = (paid > 0) & (lower < x) & (x < upper)
        spent, left = paid[movable].sum(), budget - paid[~movable].sum()
        if spent <= left and not spend_all:
            return x
        if spent and left >= 0:
            x = np.where(movable, x * (left / spent), x)
            if ((lower <= x) & (x <= upper)).all():
                return x
        return self._problem.project(x)

    def _hold_start(self) -> bool:
        """Pool the support of the start, and estimate its multiplier."""
        problem, pool, x = self._problem, self._pool, self._point.x
        if self._outgrows(support := int(np.count_nonzero(x))):
            return False
        if not support:
            if len(pool) and problem.d > problem.y.size:
                # Those columns served an unrelated fit.
                self._drop_unused()
            return True
        missing = x != 0
        missing[pool.indices] = False
        if len(pool) + np.count_nonzero(missing) > pool.capacity:
            self._drop_unused()
        if missing.any():
            pool.add(np.flatnonzero(missing))
        if not problem.penalty and (spent := inner(self._region.costs, np.abs(x))):
            multiplier = inner(self._point.score, x) / spent
            self._multiplier = multiplier if self._region.spend_all else max(multiplier, 0.0)
        return True

    def _solve(self, solver: InnerSolver, approximate: bool) -> Restricted | None:
        if self._problem.budget.exhausted():
            return None
        part = Restricted(self._pool, self._region, self._point, self._multiplier)
        part.approximate = approximate
        solved = solver(part, self._problem)
        x = self._problem.zeros()
        x[self._pool.indices] = part.unscaled(part.x)
        self._point = Point(self._problem, x, residual=part.residual)
        self._multiplier = part.multiplier
        return part if solved else None

    def _screen(self, correlations: Array, multiplier: float) -> None:
        """Find the violators, and what each would gain on its own."""
        design, rounding = self._problem.design, ORTHOGONAL * self._point.loss**0.5
        rates = reduced_gradients(self._problem.zeros(), correlations, self._region, multiplier)
        rates[self._pool.indices] = 0
        self._violators = np.flatnonzero(np.abs(rates) > rounding * design.column_magnitudes)
        self._gains = np.abs(rates[self._violators]) * design.inverse_column_norms[self._violators]

    def _settle(self, is_last: bool) -> bool:
        """Move x into the set, and return whether the residual that was updated is still its own.

        That residual is the better proof, since x rounds digits away. But it carries the rounding
        of the largest loss on the way, and is computed afresh if that was too much.
        """
        problem, point, pool = self._problem, self._point, self._pool
        if point.loss <= problem.zero_loss:
            point.x = problem.without_rounding_entries(point.x)
        point.x = self.inside()
        point.z = pool.combine(point.x[pool.indices] * pool.norms)
        drift = squared_norm(problem.y - point.z - point.residual)
        if is_last or drift <= _DRIFT**2 * point.loss + _EXACT_DRIFT * problem.zero_loss:
            return True
        self._point = Point(problem, point.x, z=point.z)
        return False

    def _is_proved(self) -> bool:
        """Test the gap, if need be with the score moved to meet the optimality conditions.

        The gap multiplies the rounding of the largest column by the whole budget, so without that
        it may stay open at the exact optimum.
        """
        problem, point = self._problem, self._point
        if (closed := gap_is_closed(problem, point)) or self._violators.size:
            return closed
        ideal = point.score - reduced_gradients(
            point.x, point.score, self._region, self._multiplier
        )
        point.score = without_rounding(problem, point.score, point.loss, ideal)
        return gap_is_closed(problem, point)

    def _gather_near_misses(self, correlations: Array) -> bool:
        """Trade pooled columns that are far from being violators for others that are near."""
        multiplier, pooled = NEAR_MISS * self._multiplier, self._pool.indices
        self._screen(correlations, multiplier)
        near = np.abs(correlations[pooled]) >= multiplier * self._region.costs[pooled]
        self._pool.keep(near | (self._point.x[pooled] != 0))
        return self._admit()

    def _admit(self, exact: bool = True) -> bool:
        """Pool a batch of the violators, dropping unused ones if room is short."""
        pool, count = self._pool, min(self._violators.size, self._batch_size(exact))
        if not self._problem.budget.affords(_ROUND_COST * count * self._problem.y.size):
            return False
        if len(pool) + count > pool.capacity:
            self._drop_unused()
        if count and self._outgrows(len(pool), count):
            return False
        if count:
            pool.add(self._violators[largest(self._gains, min(count, pool.capacity - len(pool)))])
        return True

    def _outgrows(self, held: int, wanted: int = 0) -> bool:
        """Whether the pool is full, or gives way to a summary of the rows that costs less."""
        problem, (rows, d) = self._problem, self._problem.design.shape
        may_summarise = problem.design.tall and problem.budget.affords(rows * d * d)
        costly = rows >= _LONG_COLUMNS and d <= _FEW_COLUMNS + _POOLED_COST * (held + wanted)
        if not (self._pool.capacity <= min(held, d - 1) or (costly and may_summarise)):
            return False
        self._pool.clear()  # Whatever comes next needs the memory.
        if may_summarise:
            self.summary = known_summary(problem) or _new_summary(problem)
        return True

    def _drop_unused(self) -> None:
        self._pool.keep(self._point.x[self._pool.indices] != 0)

    def _batch_size(self, exact: bool) -> int:
        (rows, d), support = self._problem.design.shape, np.count_nonzero(self._point.x)
        if not self._region.budget:
            # With no budget to keep them out, half of the entries move.
            return max(_LEAST_BATCH, rows)
        share = _SHARE_IF_ALL_USED if exact and support == len(self._pool) else _SUPPORT_SHARE
        return int(max(_LEAST_BATCH, min(_ROW_SHARE * rows, _COLUMN_SHARE * d), share * support))
