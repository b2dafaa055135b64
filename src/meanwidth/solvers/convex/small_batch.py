"""The active-set method for many measurement vectors and one small matrix, in one kernel."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import dot, kernel, subtract
from meanwidth.sets.descriptions import Polyhedron
from meanwidth.solvers.convex.active_set import _STEPS_PER_COLUMN, _Face, _load, _pivot
from meanwidth.solvers.convex.polyhedron import from_units, in_units, reduced_gradient


class Batch(NamedTuple):
    """One row or number for each measurement vector.

    Attributes:
        gaps: How far the loss could still fall within the polyhedron.
    """

    signals: Array
    multipliers: Array
    gaps: Array


def small_batch(A: Array, Y: Array, region: Polyhedron, start: Array) -> Batch:
    """Fit each row of Y over a polyhedron that holds `start`, for an A of full column rank.

    With A = Q R, a fit needs only R and Q'y. The loss is strongly convex, so with reduced gradients
    v and a multiplier m it can fall by at most v' inv(A'A) v + 2 |m| times the unspent budget.
    """
    norms = np.linalg.norm(A, axis=0)
    basis, triangle = np.linalg.qr(A / norms)
    unit = in_units(region, norms)
    entries, multipliers, rates = _fit_each(triangle.T.copy(), Y @ basis, unit, start * norms)
    signals = from_units(region, norms, entries)
    unspent = region.budget - np.abs(signals) @ region.costs
    gaps = ((rates @ np.linalg.inv(triangle)) ** 2).sum(axis=1) + 2 * np.abs(multipliers * unspent)
    return Batch(signals, multipliers, gaps)


@kernel
def _fit_each(
    columns: Array, targets: Array, region: Polyhedron, start: Array
) -> tuple[Array, Array, Array]:
    d = start.size
    face = _Face(
        np.empty((d + 2, d)), np.empty((d + 2, d + 2)), np.empty(d + 2, np.intp), 0 * start
    )
    inside = np.flatnonzero((start != 0) & (region.lower < start) & (start < region.upper))
    entries, rates, multipliers = (
        np.empty_like(targets),
        np.empty_like(targets),
        targets[:, 0].copy(),
    )
    residual, barred = np.empty(d), np.empty(d, np.bool_)
    for k in range(len(targets)):
        x = entries[k]
        for j in range(d):
            x[j], face.signs[j], barred[j] = start[j], 0.0, False
        _set_residual(residual, targets[k], columns, x)
        size, steps = _load(face, columns, x, inside), _STEPS_PER_COLUMN * d
        multipliers[k] = _pivot(face, size, columns, region, 0.0, x, residual, barred, 0.0, steps)[
            1
        ]
        _set_residual(residual, targets[k], columns, x)
        for j in range(d):
            score, price = dot(columns[j], residual), multipliers[k] * region.costs[j]
            rates[k, j] = reduced_gradient(x[j], score, region.lower[j], region.upper[j], price)
    return entries, multipliers, rates


@kernel
def _set_residual(residual: Array, target: Array, columns: Array, x: Array) -> None:
    for i in range(residual.size):
        residual[i] = target[i]
    for j in range(x.size):
        subtract(residual, x[j], columns[j])
