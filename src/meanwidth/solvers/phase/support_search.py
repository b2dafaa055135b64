"""The refiner for sparse signals: Newton's method on a support, which is grown and pruned."""

import math
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.models.problem import Point, Problem
from meanwidth.sets.base import real_dimension
from meanwidth.sets.counting import counting_family
from meanwidth.solvers.phase.newton import newton_on
from meanwidth.solvers.phase.projected_descent import STRICTNESS, or_origin
from meanwidth.solvers.roles import Refined

MAX_PARAMETERS = 400
"""Newton steps on more real parameters than this cost more than gradient steps."""

# A trial support gets this many steps, to this relative gain, before it is judged.
_TRIAL_STEPS, _TRIAL_TOL = 4, 1e-2
# A move counts as a success from this relative gain, to which its support is then fitted.
_LEAST_GAIN = 1e-3
_FINAL_STEPS = 100
_MAX_MOVES = 30
# Columns are alike above this cosine, and are compared if that takes so many multiplications.
_ALIKE, _NEIGHBOUR_WORK = 0.6, 2**28


def support_search(problem: Problem, start: Point) -> Refined:
    """A local search over supports, like the GESPAR of Shechtman, Beck and Eldar (2014).

    It adds the steepest entries, refits, drops the least and refits, while that lowers the loss.
    """
    search = _Search(problem, problem.count)
    point, converged = search.fit(search.run(start.x).x, _FINAL_STEPS, STRICTNESS * problem.tol)
    return or_origin(problem, search.cleaned(point), converged)


def exact_vertex(problem: Problem, start: Point) -> Refined:
    """Look for a sparse exact fit inside a ball, which projected gradient nears only slowly."""
    count = counting_family(problem.within)
    assert count is not None and count.column_count is not None
    parameters = count.column_count.largest_group * (1 + problem.is_complex)
    most = min(problem.n // 3, MAX_PARAMETERS) // parameters
    search = _Search(problem, count.resized(min(2 * count.size_of(start.x), most)))
    point = problem.at(problem.project(search.cleaned(search.run(start.x)).x))
    return or_origin(problem, point, point.loss <= problem.zero_loss)


class _Search:
    def __init__(self, problem: Problem, count: Any) -> None:
        self._problem, self._count = problem, count
        self._norms = np.sqrt(problem.design.squared_column_norms)

    def run(self, x: Array) -> Point:
        problem, size = self._problem, self._count.size
        best = self.fit(self._pruned(x), 3 * _TRIAL_STEPS)[0]
        # A wide exchange finds entries that correlated neighbours hide, if the rows can bear it.
        parameters = max(real_dimension(best.x, np.count_nonzero(best.x)), 1)
        room = size * min(problem.n // 2, MAX_PARAMETERS) // parameters - size
        widths = sorted({max(min(2 * size, room), 1), max(size // 2, 1), 1}, reverse=True)
        moves: list[Callable[[Point], Array]] = [partial(self._steepest, width) for width in widths]
        if problem.design.explicit and self._count.column_count.group_of is None:
            moves.append(self._neighbours)
        failures = 0
        for move in islice(cycle(moves), _MAX_MOVES):
            solved = best.loss <= problem.exact_loss
            if solved or failures == len(moves) or problem.budget.exhausted():
                break
            trial = self._exchange(best, move(best))
            failures = 0 if trial.loss < (1 - _LEAST_GAIN) * best.loss else failures + 1
            best = min(best, trial, key=lambda point: point.loss)
        return best

    def _steepest(self, width: int, point: Point) -> Array:
        slopes = np.where(point.x == 0, point.score * reciprocal(self._norms), 0)
        return self._count.resized(width).project_flat(slopes) != 0

    def _neighbours(self, point: Point) -> Array:
        """The columns most like those in use, whose slopes are small even if they are right."""
        design, support = self._problem.design, np.flatnonzero(point.x)
        entering = np.zeros(point.x.size, bool)
        if support.size and support.size * math.prod(design.shape) <= _NEIGHBOUR_WORK:
            cosines = np.abs(design.adjoint(design.columns(support).T))
            cosines *= np.outer(reciprocal(self._norms), reciprocal(self._norms[support]))
            cosines[support] = 0
            nearest = np.argsort(-cosines, axis=0)[:2]
            entering[nearest[np.take_along_axis(cosines, nearest, 0) > _ALIKE]] = True
        return entering

    def _exchange(self, point: Point, entering: Array) -> Point:
        if not entering.any():
            return point
        support = np.flatnonzero((point.x != 0) | entering)
        grown = newton_on(self._problem, support, point.x, _TRIAL_TOL, _TRIAL_STEPS)[0]
        pruned = self._pruned(grown.x)
        if np.array_equal(pruned != 0, point.x != 0):
            return point
        return self.fit(pruned, 2 * _TRIAL_STEPS)[0]

    def _pruned(self, x: Array) -> Array:
        return np.where(self._count.project_flat(x * self._norms) != 0, x, 0)

    def fit(self, x: Array, max_steps: int, tol: float = _LEAST_GAIN) -> tuple[Point, bool]:
        """The best signal on the support of x, less the entries that break a sign constraint."""
        while True:
            point, converged = newton_on(self._problem, np.flatnonzero(x), x, tol, max_steps)
            if not self._count.real_only or point.x.min() >= 0:
                return point, converged
            x = np.maximum(point.x, 0)

    def cleaned(self, point: Point) -> Point:
        if point.loss > self._problem.zero_loss:
            return point
        clean = self._problem.at(self._problem.without_rounding_entries(point.x))
        return clean if clean.loss <= self._problem.zero_loss else point
