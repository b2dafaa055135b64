"""Hard thresholding on unit columns, for supports too large to search column by column."""

from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array, reciprocal, squared_modulus
from meanwidth.core.descent import Plateau, descend
from meanwidth.designs.derived import Adjusted
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.subset.scales import inverse_norms
from meanwidth.solvers.subset.stopping import is_decisive

_MAX_STEPS = 20_000
# The descent has converged when this many steps have gained less than this share of the tolerance.
_PATIENCE, _PROGRESS = 8, 1e-3


def hard_thresholding(problem: Problem, start: Point) -> Refined:
    """Run projected gradient on columns of unit norm, which leaves the set as it is.

    This is iterative hard thresholding, by Blumensath and Davies (2009), with adaptive steps.
    """
    design, scales = problem.design, inverse_norms(problem)
    unit = Adjusted(design, np.ones(design.shape[0]), np.zeros(problem.d), scales)
    plateau = Plateau(_PATIENCE)

    def finished(x: Array, loss: float, score: Array) -> bool:
        return plateau.is_reached(loss, _PROGRESS * problem.tol) or loss <= problem.zero_loss / 2

    x = start.x * reciprocal(scales)
    x, converged = descend(replace(problem, design=unit), x, finished, _MAX_STEPS)
    point, costs = problem.at(x * scales), squared_modulus(x[x != 0])
    # Were the columns orthogonal, a swap would lose its drop's cost, and gain the best rival's.
    rises = costs - squared_modulus(point.score * scales).max()
    decisive = is_decisive(problem, point.loss, costs.size, rises, costs.size / problem.n)
    return Refined(point, converged, decisive)
