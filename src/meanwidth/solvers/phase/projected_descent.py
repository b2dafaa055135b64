"""The refiner for any set: the projected-gradient loop, with the phase model's stopping rule."""

from meanwidth.core.arrays import Array
from meanwidth.core.descent import Plateau, descend
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

STRICTNESS = 0.01
"""There is no proof to stop at, so steps must gain less than this share of the tolerance."""

_MAX_STEPS = 5000
# Progress is judged over this many steps, or this share of those taken.
_WINDOW, _WINDOW_SHARE = 20, 0.1
# A search this long is in a flat valley, as when a fit interpolates the data, whose points are all
# as good. The tolerance is then loosened by the second factor.
_LONG_STEPS, _LOOSENING = 600, 1e3


def projected_descent(problem: Problem, start: Point) -> Refined:
    """The spectral projected gradient method of Birgin, Martinez and Raydan (2000).

    It iterates x <- P(x - t grad) until the loss is zero, or settles.
    """
    plateau = Plateau(_WINDOW, _WINDOW_SHARE)

    def finished(x: Array, loss: float, score: Array) -> bool:
        problem.budget.show(problem, x, loss)
        tol = problem.tol * (_LOOSENING if plateau.steps >= _LONG_STEPS else STRICTNESS)
        return plateau.is_reached(loss, tol) or loss <= problem.zero_loss / 2

    x, converged = descend(problem, start.x, finished, _MAX_STEPS)
    return or_origin(problem, problem.at(x), converged)


def or_origin(problem: Problem, point: Point, converged: bool) -> Refined:
    """The point, or x = 0 if that is as good. A descent can only approach that minimum."""
    if point.loss >= problem.null_loss and not problem.project(problem.zeros()).any():
        point = problem.at(problem.zeros())
    return Refined(point, converged)
