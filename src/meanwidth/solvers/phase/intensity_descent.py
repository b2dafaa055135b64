"""The refiner for the whole space or a subspace: conjugate gradients on the intensity loss."""

from collections.abc import Sequence

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.phase.frames.conditioning import search_frame
from meanwidth.solvers.phase.intensities import intensity_loss
from meanwidth.solvers.phase.keeping import keep_best
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 3000
# Recent steps must gain less than this share of the tolerance, since slow ones may follow.
_STRICTNESS = 0.3
# Below this share of the exact loss, only the rounding of single-precision data is left to fit.
_ROUNDING_SHARE = 0.1
# A start with this many times the loss of x = 0 is scaled to y, or single precision may overflow.
_FAR_TOO_BRIGHT = 1e6


def intensity_descent(problem: Problem, start: Point) -> Refined:
    """Minimise |y - |A x|^2|^2 with exact line searches."""
    if start.loss <= max(problem.zero_loss, _ROUNDING_SHARE * problem.exact_loss):
        return Refined(start, converged=True)
    x, z = start.x, start.z
    if start.loss > _FAR_TOO_BRIGHT * problem.null_loss:
        dimming = np.sqrt(np.abs(problem.y).sum() / squared_norm(z))
        x, z = dimming * x, dimming * z
    x, converged = descend_together([problem], x[None], z[None])
    point = problem.at(x[0])
    return keep_best(problem, start, point, bool(converged[0]))


def descend_together(
    problems: Sequence[Problem], x: Array, measured: Array | None = None
) -> tuple[Array, Array]:
    """The same for problems that differ only in y: the signals, and which of them converged."""
    first = problems[0]
    loss = intensity_loss(search_frame(first), problems)
    return loss.minimise(x, _STRICTNESS * first.tol, _MAX_STEPS, measured)
