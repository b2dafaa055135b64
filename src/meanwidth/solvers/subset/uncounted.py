"""The bound from the convex set that remains without the count."""

from dataclasses import replace

from meanwidth.models.duality import dual_bound
from meanwidth.models.problem import Point, Problem
from meanwidth.sets import NonNegative
from meanwidth.solvers.roles import Bound


def signs_alone(problem: Problem, point: Point) -> Bound:
    """Duality over x >= 0, which is a proof when the signs leave no more than s nonzeros."""
    return Bound(dual_bound(replace(problem, within=NonNegative()), point))
