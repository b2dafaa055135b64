"""When a phase refiner stops, and what it hands back."""

from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

# With no proof to stop at, steps must gain less than this share of the tolerance.
STRICTNESS = 0.01


def keep_best(problem: Problem, start: Point, reached: Point, converged: bool) -> Refined:
    """The better of the two points, or x = 0, which a descent can only approach."""
    best = reached if reached.loss < start.loss else start
    if best.loss >= problem.null_loss and not problem.project(problem.zeros()).any():
        best = problem.at(problem.zeros())
    return Refined(best, converged)
