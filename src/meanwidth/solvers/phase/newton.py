"""The refiner for small problems on which gradients crawl, as they do on very uneven rows."""

import numpy as np

from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.phase.keeping import STRICTNESS, keep_best
from meanwidth.solvers.phase.second_order import newton_on
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 300
# The multiplications that all steps together may take.
_WORK = 2e10


def newton(problem: Problem, start: Point) -> Refined:
    """Newton's method with exact line searches, over the whole space or a subspace."""
    free = np.flatnonzero(problem.project(problem.zeros() + 1))
    steps = min(_MAX_STEPS, int(_WORK / (problem.y.size * problem.unknowns**2)))
    point, converged = newton_on(problem, free, start.x, STRICTNESS * problem.tol, steps)
    return keep_best(problem, start, point, converged)
