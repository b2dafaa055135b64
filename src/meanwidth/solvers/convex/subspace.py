"""What the least-squares solvers share: the columns that are free, scaled to unit norm."""

import math

import numpy as np

from meanwidth.core.arrays import Array, inner, reciprocal, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.designs import Design
from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import Problem
from meanwidth.sets import Ball, Support, WholeSpace

# Exact arithmetic would need one step for each unknown, and rounding asks for several times that.
_STEPS_PER_UNKNOWN, _MAX_STEPS = 10, 20_000


def is_subspace(problem: Problem) -> bool:
    """Whether the set is a coordinate subspace, over which the fit is plain least squares."""
    within = problem.within
    endless_ball = isinstance(within, Ball) and within.size == np.inf
    if isinstance(within, Support) and not within.mask.any():
        return False
    return not within.ordered and (isinstance(within, WholeSpace | Support) or endless_ball)


class Subspace:
    """The design restricted to the entries that may be nonzero."""

    def __init__(self, problem: Problem) -> None:
        self._zeros, design = problem.zeros, problem.design
        self._free: Array | slice = slice(None)
        if isinstance(problem.within, Support):
            free = self._free = np.flatnonzero(problem.within.mask)
            design = design.take_columns(free)
        self.design: Design = design
        self.scales = reciprocal(np.sqrt(problem.design.squared_column_norms[self._free]))

    def signal(self, coefficients: Array) -> Array:
        x = self._zeros()
        x[self._free] = coefficients
        return x


def least_squares_by_products(
    design: Design, scales: Array, target: Array, enough: float, budget: Budget
) -> tuple[Array, Array, bool]:
    """CGLS on columns times `scales`: the coefficients, the residual and whether it converged."""
    x = direction = np.zeros(scales.size, target.dtype)
    residual, previous = target, math.inf
    for _ in range(min(_STEPS_PER_UNKNOWN * (min(design.shape) + 2), _MAX_STEPS)):
        downhill, loss = scales * design.adjoint(residual), squared_norm(residual)
        if loss <= enough or np.abs(downhill).max() <= ORTHOGONAL / 2 * math.sqrt(loss):
            return x, residual, True
        if budget.exhausted():
            break
        slope = squared_norm(downhill)
        direction = scales * downhill + (slope / previous) * direction
        change = design.forward(direction)
        if not (curvature := squared_norm(change)):
            break
        length = inner(change, residual) / curvature
        x, residual, previous = x + length * direction, residual - length * change, slope
    return x, residual, False
