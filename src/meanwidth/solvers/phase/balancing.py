"""The frame in which the rows of a design have unit norm, and its columns have equal norms."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from meanwidth.core.arrays import Array, blocks, reciprocal, squared_modulus
from meanwidth.designs import Design
from meanwidth.designs.derived import Adjusted
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.frame import Frame
from meanwidth.solvers.phase.unit_rows import UnitRows

Value = TypeVar("Value")

TALL = 2.5
"""With fewer rows for each column, even Gaussian rows are too ill conditioned to sweep over."""

# Rows this much longer than the typical one distort the column norms, which are measured again.
_UNEVEN, _BALANCING_ROUNDS = 4.0, 4
# A matrix-free design of at most this many entries has its row norms measured. For a larger one
# they are estimated from the second number of products.
_EXACT_NORM_ENTRIES, _NORM_PROBES = 2**20, 16
# Estimated norms that vary by less than this share are equal, up to the error of the probes.
_PROBE_SPREAD = 0.3
# A'A counts as diagonal within this relative error.
_DIAGONAL = 1e-5


def balanced(problem: Problem, scale_columns: bool = True) -> Frame:
    """The frame with unit rows. Without `scale_columns`, c is a multiple of x."""
    return derived(problem, ("balanced", scale_columns), lambda: _balance(problem, scale_columns))


def nearest(problem: Problem, x: Array) -> Array:
    """The projection on the set. If that ignores units, so does this: columns have unit norm."""
    if not problem.within.ignores_units or problem.within.convex:
        return problem.project(x)
    design = problem.design
    return problem.project(x * design.column_magnitudes) * design.inverse_column_norms


def derived(problem: Problem, name: Hashable, build: Callable[[], Value]) -> Value:
    """`build()`, shared by the problems of a call that have the same design and free entries."""
    mask = problem.within.support_mask
    return problem.derived((name, problem.is_complex, mask is None or mask.tobytes()), build)


def _balance(problem: Problem, scale_columns: bool) -> Frame:
    row_scale, inner, column_scale = problem.design.unscaled()
    field = np.complex64 if problem.is_complex else np.float32
    wave = np.complex64 if inner.is_complex else field
    norms = np.sqrt(squares := inner.squared_column_norms)
    factors = reciprocal(norms) if scale_columns else (norms > 0) * column_scale
    free = np.ones(problem.d, bool)
    if (mask := problem.within.support_mask) is not None:
        if inner.explicit and mask.any():
            free, inner = mask, inner.take_columns(np.flatnonzero(mask))
        factors, norms, column_scale = (factors * mask)[free], norms[free], column_scale[free]
    if not scale_columns and factors.any():
        factors = factors / (factors * norms).max()

    def measure_rows(factors: Array) -> tuple[Array, Any]:
        """The row norms under these column factors, and a copy of B if measuring them makes one."""
        if inner.array is None:
            return _row_norms(inner, factors), None
        tall = len(inner.array) * (1 if wave is field else 2) >= TALL * np.count_nonzero(factors)
        copy = UnitRows(inner.array, factors, wave, quantise=bool(tall))
        return copy.row_norms, copy

    design, spectrum, orthogonal = None, None, bool(inner.masked_transform)
    if not orthogonal:
        row_norms, design = measure_rows(factors)
        for _ in range(_BALANCING_ROUNDS * scale_columns):
            if row_norms.max() <= _UNEVEN * np.median(row_norms):
                break
            squares = inner.column_squares(reciprocal(row_norms) ** 2, np.zeros(factors.size))
            factors, previous = reciprocal(np.sqrt(squares)) * (factors > 0), row_norms
            row_norms, design = measure_rows(factors)
            changes = row_norms[previous > 0] / previous[previous > 0]
            if changes.max() < 2 * changes.min():
                break
        if design is None and row_norms.max() <= _UNEVEN * row_norms.min():
            squares, orthogonal = _gram_diagonal(problem, inner, factors > 0)
    if orthogonal:  # Scaling alone makes the columns orthonormal, if the rows stay as they are.
        factors = reciprocal(np.sqrt(squares)) * (factors > 0)
        row_norms, spectrum = np.ones(inner.shape[0]), (factors > 0).astype(np.float32)
        design = inner.masked_transform and inner.masked_transform.rescaled(factors)
    scaled = Adjusted(inner, reciprocal(row_norms), np.zeros(factors.size), factors)
    gains, units = row_scale * row_norms, factors / column_scale
    return Frame(design or scaled, scaled, gains, field, wave, free, units, spectrum)


def _row_norms(design: Design, factors: Array) -> Array:
    """The norms of the rows of A diag(factors), from products alone."""
    rows, d = design.shape
    squares = np.zeros(rows)
    if rows * d <= _EXACT_NORM_ENTRIES:
        for block in blocks(d, max(rows, d)):
            squares += factors[block] ** 2 @ squared_modulus(design.columns(np.arange(d)[block]))
        return np.sqrt(squares)
    rng = np.random.default_rng(0)
    for _ in range(_NORM_PROBES):
        squares += squared_modulus(design.forward(factors * rng.standard_normal(d)))
    norms = np.sqrt(squares / _NORM_PROBES)
    even = norms.std() <= _PROBE_SPREAD * norms.mean()
    return np.full(rows, np.sqrt(np.mean(norms**2))) if even else norms


def _gram_diagonal(problem: Problem, design: Design, live: Array) -> tuple[Array, bool]:
    """The diagonal of A'A on the live columns, and whether two probes agree that it is all."""
    probes = np.random.default_rng(0).uniform(1, 2, (live.size, 2)) * live[:, None]
    images = problem.in_field(design.adjoint(design.forward(probes)))
    first, second = (images * reciprocal(probes)).T
    return first.real, bool((np.abs(first - second) <= _DIAGONAL * first.real).all())
