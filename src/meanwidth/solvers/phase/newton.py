"""Newton's method for the intensity loss on a few columns."""

import math
from contextlib import suppress

import numpy as np

from meanwidth.core.arrays import Array, reciprocal, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.phase.projected_descent import STRICTNESS, or_origin
from meanwidth.solvers.roles import Refined

# These shares of the residual's curvature are tried. The last gives the Gauss-Newton matrix, which
# is never indefinite.
_CURVATURE_SHARES = (1.0, 0.9, 0.5, 0.0)
# This is added to a Hessian of unit diagonal, so that a singular one can be solved.
_RIDGE = 1e-14
# The refiner takes at most this many steps, and the second number of multiplications in all.
_MAX_STEPS, _WORK = 300, 2e10


def newton(problem: Problem, start: Point) -> Refined:
    """Newton's method over a subspace, for small problems on which gradients crawl.

    Each step solves (J'J - C) p = J'r, for the Jacobian J of the intensities and the curvature C
    that the residual r adds. An exact line search follows, if the full step does not gain.
    """
    free = np.flatnonzero(problem.project(problem.zeros() + 1))
    steps = min(_MAX_STEPS, int(_WORK / (problem.y.size * problem.unknowns**2)))
    return or_origin(problem, *newton_on(problem, free, start.x, STRICTNESS * problem.tol, steps))


def newton_on(
    problem: Problem, support: Array, x: Array, tol: float, max_steps: int
) -> tuple[Point, bool]:
    """Minimise over `support` from x. Return the point and whether it converged."""
    if not support.size:
        return problem.at(problem.zeros()), True
    columns = problem.design.columns(support)
    parameters = x[support]
    if problem.is_complex:
        columns = np.stack([columns, 1j * columns], axis=1).reshape(2 * support.size, -1)
    parameters = parameters.view(float)
    z = parameters @ columns
    residual = problem.residual(z)
    loss, converged = squared_norm(residual), False
    for _ in range(max_steps):
        direction = _direction(problem, columns, parameters, z, residual)
        change = direction @ columns
        step = 1.0
        if not problem.loss(z + change) < loss:
            step = problem.best_step(z, change)
        parameters += step * direction
        z = parameters @ columns
        residual = problem.residual(z)
        previous, loss = loss, squared_norm(residual)
        # One step past the zero loss squares the error, which makes unused entries vanish.
        converged = previous - loss <= tol * loss or previous <= problem.zero_loss
        if converged or problem.budget.exhausted():
            break
    x = problem.zeros()
    x[support] = parameters.view(problem.dtype)
    return Point(problem, x, z, residual), converged


def _direction(
    problem: Problem, columns: Array, parameters: Array, z: Array, residual: Array
) -> Array:
    jacobian = 2 * (columns * z.conj()).real
    if problem.background is not None:
        jacobian -= np.outer(jacobian @ problem.background, problem.background)
    gauss_newton = jacobian @ jacobian.T
    scale = reciprocal(np.sqrt(gauss_newton.diagonal()))
    scales = np.outer(scale, scale)
    gauss_newton *= scales
    gauss_newton.flat[:: scale.size + 1] += _RIDGE * scale.size
    if problem.is_complex:  # No loss changes with the global phase, so it is held still.
        turn = (1j * parameters.view(complex)).view(float) * reciprocal(scale)
        turn /= math.sqrt(squared_norm(turn)) or 1.0
        gauss_newton += np.outer(turn, turn)
    curvature = 2 * ((columns * residual) @ columns.conj().T).real * scales
    for share in _CURVATURE_SHARES:
        hessian = gauss_newton - share * curvature
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(hessian)  # This raises unless it is positive definite.
            return scale * np.linalg.solve(hessian, scale * (jacobian @ residual))
    return scale**2 * (jacobian @ residual)
