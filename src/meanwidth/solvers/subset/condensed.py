"""A very tall problem, posed in d + 1 rows with the same loss at every x."""

from dataclasses import replace
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, blocks, reciprocal, squared_norm
from meanwidth.designs import Dense
from meanwidth.models.problem import Problem
from meanwidth.solvers.subset.compressed import compress
from meanwidth.solvers.subset.effort import counts_columns, support_share

_ROWS_PER_COLUMN, _LEAST_ENTRIES = 10, 2**17
# The Gram matrix of this many columns costs a few passes over A. That of more columns is worth
# forming when a search would pool most of them anyway.
_FEW_COLUMNS, _LARGE_SHARE = 128, 1 / 3
# Cholesky's method then loses at most three digits.
_LEAST_EIGENVALUE = 1e-3
# Blocks of this size stay in the processor's cache for their second product.
_BLOCK_ENTRIES = 2**18


def condensed(problem: Problem) -> Problem:
    """With [A y] = Q [R z], the problem of R and z; or the problem itself, if that is as cheap."""
    design, (rows, d) = problem.design, problem.design.shape
    if not design.dense or rows < _ROWS_PER_COLUMN * d or rows * d < _LEAST_ENTRIES:
        return problem
    if d > _FEW_COLUMNS and not (counts_columns(problem) and support_share(problem) > _LARGE_SHARE):
        return problem
    shelf: dict[str, Any] = design.remember(condensed, dict)
    y, small, z = shelf.get("last", (None, None, None))
    if y is not problem.y:
        triangle, z = _by_cholesky(problem) or _by_qr(problem)
        small = Dense(triangle)
        shelf["last"] = (problem.y, small, z)
    return replace(problem, design=small, y=z)


def _by_cholesky(problem: Problem) -> tuple[Array, Array] | None:
    design, d = problem.design, problem.d
    gram: Array = np.zeros((d, d), design.dtype)
    targets = problem.zeros()
    for block in blocks(design.shape[0], d, max(_BLOCK_ENTRIES, d * d)):
        rows = design.rows(block)
        conjugate = rows.conj().T if design.is_complex else rows.T
        gram += conjugate @ rows
        targets += conjugate @ problem.y[block]
    norms = np.sqrt(gram.diagonal().real)
    scales = reciprocal(norms)
    gram *= scales[:, None] * scales
    np.fill_diagonal(gram, 1)  # a zero column is scaled back to zero below
    if np.linalg.eigvalsh(gram)[0] < _LEAST_EIGENVALUE:
        return None
    lower = np.linalg.cholesky(gram)
    z = np.linalg.solve(lower, scales * targets)
    # What no column fits is measured, since |y|^2 - |z|^2 would cancel.
    residual = problem.y - design.forward(scales * np.linalg.solve(lower.conj().T, z))
    triangle = np.vstack([lower.conj().T * norms, np.zeros(d)])
    return triangle, np.append(z, squared_norm(residual) ** 0.5)


def _by_qr(problem: Problem) -> tuple[Array, Array]:
    vectors, scales = compress(problem, np.arange(problem.d))
    return vectors[:-1].T * reciprocal(scales), vectors[-1].astype(problem.dtype)
