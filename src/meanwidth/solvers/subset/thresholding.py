"""Hard thresholding on unit columns, for supports and groups too large to search column by column."""

import math
from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.core.descent import descend
from meanwidth.designs.derived import Adjusted
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.subset.scales import inverse_norms

_MAX_STEPS = 20_000
# The descent has converged when this many steps have gained less than this share of the tolerance.
_PATIENCE, _PROGRESS = 8, 1e-3


def hard_thresholding(problem: Problem, start: Point) -> Refined:
    """Projected gradient after scaling the columns to unit norm, which leaves the set as it is."""
    design, scales = problem.design, inverse_norms(problem.design)
    unit = replace(
        problem, design=Adjusted(design, np.ones(design.shape[0]), np.zeros(problem.d), scales)
    )
    losses: list[float] = []

    def finished(x: Array, loss: float, downhill: Array) -> bool:
        losses.append(min(loss, losses[-1]) if losses else loss)
        earlier = losses[-_PATIENCE] if len(losses) > _PATIENCE else math.inf
        return loss <= problem.zero_loss / 2 or losses[-1] >= earlier * (
            1 - _PROGRESS * problem.tol
        )

    x, converged = descend(unit, start.x * reciprocal(scales), finished, _MAX_STEPS)
    return Refined(problem.at(x * scales), converged)
