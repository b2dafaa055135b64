"""Least squares through products alone."""

import math

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.convex.subspace import Subspace
from meanwidth.solvers.roles import Refined

# Exact arithmetic would need one step for each unknown, and rounding asks for several times that.
_STEPS_PER_UNKNOWN, _MAX_STEPS = 10, 20_000
# A probe is fitted to this relative residual. What is then left of it lies in the null space,
# unless it is smaller than the second number.
_PROBE_RESIDUAL, _PROBE_LEFT = 1e-9, 1e-2


def conjugate_gradients(problem: Problem, start: Point) -> Refined:
    """Conjugate gradients on A'A dx = A'r with unit columns (CGLS), until A'r is only rounding.

    The answer is unique if the same iteration finds a random signal again from its measurements.
    """
    subspace = Subspace(problem)
    step, residual, converged = _solve(problem, subspace, start.residual, problem.zero_loss / 4)
    point = Point(problem, start.x + subspace.signal(step), residual=residual)
    ambiguous = step.size > problem.n or not subspace.scales.all()
    if converged and not ambiguous:
        ambiguous = subspace.design.remember(
            _has_null_space, lambda: _has_null_space(problem, subspace)
        )
    return Refined(point, converged, ambiguous=ambiguous)


def _has_null_space(problem: Problem, subspace: Subspace) -> bool:
    probe = problem.rng.standard_normal(subspace.scales.size)
    target = subspace.design.forward(probe * subspace.scales)
    found, _, converged = _solve(
        problem, subspace, target, _PROBE_RESIDUAL**2 * squared_norm(target)
    )
    return converged and squared_norm(found / subspace.scales - probe) > _PROBE_LEFT**2


def _solve(
    problem: Problem, subspace: Subspace, target: Array, zero_loss: float
) -> tuple[Array, Array, bool]:
    design, scales = subspace.design, subspace.scales
    x = direction = np.zeros(scales.size, target.dtype)
    residual, previous = target, math.inf
    for _ in range(min(_STEPS_PER_UNKNOWN * (min(design.shape) + 2), _MAX_STEPS)):
        downhill, loss = scales * design.adjoint(residual), squared_norm(residual)
        if loss <= zero_loss or np.abs(downhill).max() <= ORTHOGONAL / 2 * math.sqrt(loss):
            return x, residual, True
        if problem.budget.exhausted():
            break
        slope = squared_norm(downhill)
        direction = scales * downhill + (slope / previous) * direction
        change = design.forward(direction)
        if not (curvature := squared_norm(change)):
            break
        length = inner(change, residual) / curvature
        x, residual, previous = x + length * direction, residual - length * change, slope
    return x, residual, False
