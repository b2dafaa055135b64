"""The fast refiner for polyhedra: coordinate descent finds the face, Newton steps solve on it."""

import math

import numpy as np

from meanwidth.core.arrays import squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.convex.face_newton import FaceNewton, face_signs
from meanwidth.solvers.convex.restricted import Restricted
from meanwidth.solvers.convex.sweeps import sweep_entries
from meanwidth.solvers.convex.working_set import solve_on_working_set
from meanwidth.solvers.roles import Refined

# A rough solve ends once a sweep moves the fit by this share of the residual, or after so many.
_ROUGH, _SWEEPS = 5e-2, 25
# From this many rows for each column, few pooled columns go unused. Their Gram matrix is then
# needed anyway, and sweeps over the long columns themselves would only add to its cost.
_TALL = 2.5
# A Gram matrix costs as much as one sweep for every so many of its columns. The rate of the sweeps
# is measured over stints of the second length.
_COLUMNS_PER_SWEEP, _STINT = 7, 6


def coordinate_descent(problem: Problem, start: Point) -> Refined:
    """Minimise over a polyhedron through the Gram matrix G of a working set of unit columns.

    Sweeps minimise the augmented Lagrangian |r|^2 / 2 + (m + rho (c'|x| - R))_+^2 / (2 rho) one
    entry at a time, and update the multiplier m after each. They soon find which entries are free,
    and with which signs. Newton steps then solve on that face exactly.
    """
    tall = problem.y.size >= _TALL * problem.d
    return solve_on_working_set(problem, start, _solve_exactly, None if tall else solve_roughly)


def solve_roughly(inner: Restricted, problem: Problem) -> bool:
    pool, x, residual = inner.pool, inner.x, inner.residual
    state = (inner.region, problem.penalty, inner.multiplier, squared_norm(residual))
    inner.multiplier, *_ = sweep_entries(pool.columns, False, residual, x, *state, _ROUGH, _SWEEPS)
    if len(pool) <= problem.equations:
        return True
    # More free entries than equations mean that the sweeps are lost in a null space.
    return int(np.count_nonzero(face_signs(x, inner.region, pool.norms))) <= problem.equations


def _solve_to_tolerance(inner: Restricted, problem: Problem) -> bool:
    """Sweep on for as long as that promises to close the gap for less than a Gram matrix costs."""
    pool, x, residual = inner.pool, inner.x, inner.residual
    affordable = (len(pool) - pool.covered) // _COLUMNS_PER_SWEEP
    loss, before = squared_norm(residual), math.inf
    while affordable >= _STINT and not problem.budget.exhausted():
        # The gap is about the l1 norm of x times the largest step of an entry.
        enough = problem.tol * math.sqrt(loss) / (np.abs(x).sum() or math.inf)
        state = (inner.region, problem.penalty, inner.multiplier, loss)
        inner.multiplier, loss, moved = sweep_entries(
            pool.columns, False, residual, x, *state, enough, _STINT
        )
        if moved <= enough:
            return True
        affordable -= _STINT
        if not moved < before or moved * (moved / before) ** (affordable / _STINT) > enough:
            break
        before = moved
    return False


def _solve_exactly(inner: Restricted, problem: Problem) -> bool:
    if inner.approximate and _solve_to_tolerance(inner, problem):
        return True
    inner.approximate = False
    if not problem.budget.affords(inner.pool.gram_cost):
        return False
    newton = FaceNewton(inner)
    solved = newton.solve(problem.penalty, problem.budget.exhausted)
    inner.residual -= inner.pool.combine(newton.shift)
    return solved
