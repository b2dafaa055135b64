"""The bound that convex duality gives."""

from meanwidth.models.duality import dual_bound
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Bound


def duality_gap(problem: Problem, point: Point) -> Bound:
    """Take the residual of the point as the dual vector."""
    return Bound(dual_bound(problem, point))
