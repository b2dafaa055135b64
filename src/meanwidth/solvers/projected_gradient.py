"""The generic refiner: projected gradient, for any set, design and model."""

import math

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.core.descent import descend
from meanwidth.models.duality import gap, gap_is_small, rounding_allowance, without_rounding
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 20_000
# Enough for a well-conditioned problem; the others are better left to an exact method.
_BRIEF_STEPS = 150
# Without progress for this many steps, or for a quarter of those taken, the search has converged.
# Where a proof may yet come, it waits for the second number.
_PATIENCE, _PATIENCE_FOR_PROOF = 20, 100
# Progress is a fall in the loss by this share of the tolerance, or in the gap by this factor.
_PROGRESS, _GAP_PROGRESS = 1e-3, 0.9
# A descent that rests at this relative gap has converged, even if the tolerance asks for more.
_SMALL_GAP = 1e-5
# The products of an operator that computes in single precision are this much less accurate.
_SINGLE_PRECISION = 1e7


def projected_gradient(problem: Problem, start: Point) -> Refined:
    """Iterate x <- P(x - t grad) until the duality gap closes or, lacking one, the loss settles.

    The steps are the spectral ones of Birgin, Martinez and Raydan (2000).
    """
    return _descend(problem, start, _MAX_STEPS)


def brief_projected_gradient(problem: Problem, start: Point) -> Refined:
    """The same iteration, given up once it has cost about as much as a factorisation."""
    return _descend(problem, start, max(_BRIEF_STEPS, min(*problem.design.shape, _MAX_STEPS) // 2))


def _descend(problem: Problem, start: Point, steps: int) -> Refined:
    x, settled = descend(problem, start.x, rule := StoppingRule(problem), steps)
    point = problem.at(x)
    return Refined(point, settled and (rule.proved or not _has_real_gap(problem, point)))


def _has_real_gap(problem: Problem, point: Point) -> bool:
    """Whether duality shows more left to gain than the rounding of the residual can explain.

    Gradient steps also come to rest far from the optimum, if columns are in very different units.
    """
    if not problem.is_convex:
        return False
    design, size = problem.design, max(point.loss, problem.null_loss)
    if design.single_precision and not design.explicit:
        size *= _SINGLE_PRECISION**2
    open_gap = gap(problem, point.x, without_rounding(problem, point.score, size)) or 0.0
    rounding = 2 * inner(rounding_allowance(problem, size), np.abs(point.x))
    return open_gap > max(problem.tol, _SMALL_GAP) * point.loss + rounding + problem.zero_loss


class StoppingRule:
    """Ends a descent once it is proved optimal, or makes no more progress."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._provable = problem.is_convex
        self._loss = self._slope = math.inf
        self._steps = self._last_progress = 0
        self._next_look, self.proved = 0.0, False

    def __call__(self, x: Array, loss: float, score: Array) -> bool:
        problem = self._problem
        self._steps += 1
        problem.budget.show(problem, x, loss)
        due = self._steps >= self._next_look
        open_gap, slope = self._optimality(x, loss, score) if due else (math.inf, self._slope)
        if gap_is_small(problem, loss, open_gap):
            self.proved = True
            return True
        if due and 0 < open_gap < math.inf and problem.tol:
            # A step gains less than a digit.
            self._next_look = self._steps + math.log10(open_gap / (problem.tol * loss))
        # The loss stops changing long before the gap is closed, so a falling gap is progress too.
        if loss < self._loss * (1 - _PROGRESS * problem.tol) or slope < _GAP_PROGRESS * self._slope:
            self._loss, self._slope = min(loss, self._loss), min(slope, self._slope)
            self._last_progress = self._steps
        patience = _PATIENCE_FOR_PROOF if math.isfinite(slope) else _PATIENCE
        return self._steps - self._last_progress > max(patience, self._steps // 4)

    def _optimality(self, x: Array, loss: float, score: Array) -> tuple[float, float]:
        """The duality gap, and a finite measure of progress on it; infinite where there is none."""
        problem = self._problem
        if not self._provable or (open_gap := gap(problem, x, score, loss)) is None:
            return math.inf, math.inf
        if math.isfinite(open_gap):
            return open_gap, open_gap
        outward = problem.within.unbounded_part(score)
        open_gap = gap(problem, x, without_rounding(problem, score, loss), loss) or 0.0
        return open_gap, math.inf if outward is None else squared_norm(outward)
