"""Least squares through a Cholesky factor, for dense designs that are well conditioned."""

import numpy as np
import scipy.linalg

from meanwidth.core.arrays import EPSILON, Array, blocks, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.convex.subspace import Subspace
from meanwidth.solvers.roles import Refined

# Above this reciprocal condition number of the Gram matrix, each correction gains six digits.
_WELL_CONDITIONED = 1e-10
_MAX_CORRECTIONS = 4
# An intercept or a zero weight makes the rows dependent, but y stays in their span. This share of
# the diagonal lets their Gram matrix be factored all the same.
_RIDGE = 10 * _WELL_CONDITIONED
# The Gram matrix is factored in place, this many columns at a time. That stays within NumPy, whose
# threads and SciPy's would otherwise take turns at spinning against each other.
_PANEL = 512


def normal_equations(problem: Problem, start: Point) -> Refined:
    """With unit columns solve A'A x = A'y, or x = A'(AA')^-1 y if A is wide; then correct x.

    Corrections from the residual restore the accuracy of QR at a fraction of its work, as in the
    corrected seminormal equations of Björck (1987). An ill-conditioned design is declined.
    """
    subspace = Subspace(problem)
    design, scales = subspace.design, subspace.scales
    wide = design.shape[0] < design.shape[1]
    factor = subspace.derived(normal_equations, lambda: _factor(subspace, wide, problem.budget))
    if factor is None:
        return Refined(start, converged=False)

    def solve(values: Array) -> Array:
        half = scipy.linalg.solve_triangular(factor, values, lower=True, check_finite=False)
        return scipy.linalg.solve_triangular(factor, half, "C", lower=True, check_finite=False)

    x: Array = np.zeros(design.shape[1], problem.dtype)
    residual = problem.y
    for _ in range(1 + _MAX_CORRECTIONS):
        if wide:
            step = scales**2 * design.adjoint(solve(residual))
        else:
            step = scales * solve(scales * design.adjoint(residual))
        change = design.forward(step)
        x, residual = x + step, residual - change
        # The next correction would be smaller than this one by as much as this is than y.
        floor = problem.null_loss if wide else squared_norm(residual)
        if squared_norm(change) ** 2 <= EPSILON**2 * floor * problem.null_loss:
            break
    point = Point(problem, subspace.signal(x), residual=residual)
    if wide and point.loss > problem.zero_loss:
        return Refined(start, converged=False)
    return Refined(point, converged=True, ambiguous=wide)


def _factor(subspace: Subspace, wide: bool, budget: Budget) -> Array | None:
    """The lower Cholesky factor of the smaller Gram matrix, or None if it is ill conditioned."""
    design, scales = subspace.design, subspace.scales
    size = min(design.shape)
    if not budget.affords(size * size * (max(design.shape) + size) / 2):
        return None
    gram = design.row_gram(scales) if wide else design.gram()
    if not wide:
        gram *= scales
        gram *= scales[:, None]
    largest_entry = gram.diagonal().real.max()
    if wide:
        gram[np.diag_indices(size)] += _RIDGE * largest_entry
    for panel in blocks(size, 1, _PANEL):
        done, below = slice(panel.start), slice(panel.stop, None)
        gram[panel.start :, panel] -= gram[panel.start :, done] @ gram[panel, done].conj().T
        try:
            gram[panel, panel] = corner = np.linalg.cholesky(gram[panel, panel])
        except np.linalg.LinAlgError:
            return None
        if panel.stop < size:
            gram[below, panel] = np.linalg.solve(corner, gram[below, panel].conj().T).conj().T
    if wide:
        return gram
    condition = scipy.linalg.get_lapack_funcs(("pocon",), (gram,))[0]
    return gram if condition(gram, largest_entry, uplo="L")[0] > _WELL_CONDITIONED else None
