"""Least squares through a Cholesky factor, for dense designs that are well conditioned."""

from typing import Any

import numpy as np
import scipy.linalg

from meanwidth.core.arrays import EPSILON, Array, blocks, squared_norm
from meanwidth.designs import Design
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.convex.subspace import Subspace
from meanwidth.solvers.roles import Refined

# Above this reciprocal condition number of the Gram matrix, each correction gains six digits.
_WELL_CONDITIONED = 1e-10
_MAX_CORRECTIONS = 4


def normal_equations(problem: Problem, start: Point) -> Refined:
    """Solve A'A x = A'y, or x = A'(AA')^-1 y for wide A, then correct x from its residual.

    The corrections restore the accuracy of QR at a fraction of its work. An ill-conditioned
    design is declined.
    """
    subspace = Subspace(problem)
    design = subspace.design
    wide = design.shape[0] < design.shape[1]
    factored = design.remember(normal_equations, lambda: _factor(design, wide, problem))
    if factored is None:
        return Refined(start, converged=False)
    factor, scales = factored

    def solve(values: Array) -> Array:
        return scales * scipy.linalg.cho_solve((factor, True), scales * values, check_finite=False)

    x: Array = np.zeros(design.shape[1], problem.dtype)
    residual = problem.y
    for _ in range(1 + _MAX_CORRECTIONS):
        step = design.adjoint(solve(residual)) if wide else solve(design.adjoint(residual))
        change = design.forward(step)
        x, residual = x + step, residual - change
        # The next correction would be smaller than this one by as much as this is than y.
        if squared_norm(change) ** 2 <= EPSILON**2 * squared_norm(residual) * problem.null_loss:
            break
        if wide and squared_norm(residual) <= (16 * EPSILON) ** 2 * problem.null_loss:
            break
    point = Point(problem, subspace.signal(x), residual=residual)
    return Refined(point, converged=True, ambiguous=wide)


def _factor(design: Design, wide: bool, problem: Problem) -> tuple[Array, Array] | None:
    """The Cholesky factor of the smaller Gram matrix with a unit diagonal, and that scaling."""
    rows, d = design.shape
    gram: Array = np.zeros((min(rows, d),) * 2, design.dtype, order="F")
    names = ("herk" if design.is_complex else "syrk",)
    update: Any = scipy.linalg.get_blas_funcs(names, (gram,))[0]
    for block in blocks(max(rows, d), len(gram), max(2**19, gram.size // 8)):
        if problem.budget.exhausted():
            return None
        part = design.columns(np.arange(block.start, block.stop)) if wide else design.rows(block)
        vectors = part.T if wide or not design.is_complex else part.conj().T
        if vectors.flags.f_contiguous or design.is_complex:
            gram = update(1, vectors, 1, gram, lower=True, overwrite_c=True)
        else:
            gram = update(1, part, 1, gram, trans=True, lower=True, overwrite_c=True)
    diagonal = gram.diagonal().real
    if not diagonal.all():
        return None
    scales = diagonal**-0.5
    gram *= scales
    gram *= scales[:, None]
    cholesky, condition = scipy.linalg.get_lapack_funcs(("potrf", "pocon"), (gram,))
    factor, failed = cholesky(gram, lower=True, overwrite_a=True, clean=False)
    if failed or condition(factor, 1.0, uplo="L")[0] < _WELL_CONDITIONED:
        return None
    return factor, scales
