"""One Newton step on the radius."""

import math

from meanwidth.core.arrays import inner
from meanwidth.models.duality import without_rounding
from meanwidth.recovery.driver import Outcome
from meanwidth.sets import Ball

MAX_STEPS = 60
# A fit is well inside its ball below this share of the radius. It is then the best of all once no
# column explains the second share of its loss.
WELL_INSIDE, _STATIONARY = 2 / 3, 1e-12


def newton_radius(outcome: Outcome, noise: float) -> float:
    """Where the tangent to |r(R)| meets the noise level; infinite if a larger ball is no better."""
    problem, point = outcome.problem, outcome.point
    assert isinstance(problem.within, Ball)
    slack = problem.within.size_of(point.x) < WELL_INSIDE * problem.within.known_size
    if slack and point.best_column_gain < _STATIONARY * point.loss:
        return math.inf
    downhill = point.downhill
    if not problem.within.is_tight(point.x):
        downhill = without_rounding(problem, downhill, point.loss)
    if not (slope := problem.within.dual_norm(downhill)):
        return math.inf
    return (inner(downhill, point.x) + point.loss - math.sqrt(noise * point.loss)) / slope
