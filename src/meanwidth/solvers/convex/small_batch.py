"""The active-set method for many measurement vectors and one small matrix, in one kernel."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import dot, kernel, subtract
from meanwidth.sets.descriptions import Polyhedron
from meanwidth.solvers.convex.active_set import solve_on_columns
from meanwidth.solvers.convex.polyhedron import from_units, in_units, reduced_gradient


def small_batch(A: Array, Y: Array, region: Polyhedron, start: Array) -> tuple[Array, Array, Array]:
    """Fit each row of Y over a polyhedron that holds `start`, for an A of full column rank.

    With A = Q R, a fit needs only R and Q'y. The loss is strongly convex, so with reduced gradients
    v and a multiplier m it can fall by at most v' inv(A'A) v + 2 |m| times the unspent budget.
    Returns the signals, the multipliers and those gaps.
    """
    norms = np.linalg.norm(A, axis=0)
    basis, triangle = np.linalg.qr(A / norms)
    columns, targets, entries = triangle.T.copy(), Y @ basis, np.tile(start * norms, (len(Y), 1))
    residuals = targets - entries @ columns
    multipliers, rates = _fit_each(columns, targets, in_units(region, norms), entries, residuals)
    signals = from_units(region, norms, entries)
    unspent = region.budget - np.abs(signals) @ region.costs
    gaps = ((rates @ np.linalg.inv(triangle)) ** 2).sum(axis=1) + 2 * np.abs(multipliers * unspent)
    return signals, multipliers, gaps


@kernel
def _fit_each(
    columns: Array, targets: Array, region: Polyhedron, entries: Array, residuals: Array
) -> tuple[Array, Array]:
    """Move each row of `entries` to its optimum; return the multipliers and reduced gradients."""
    multipliers, rates = np.empty(len(targets)), np.empty_like(entries)
    for k, x in enumerate(entries):
        multipliers[k] = solve_on_columns(columns, region, x, residuals[k], 0.0)
        residual = targets[k].copy()  # The proof does not rest on an updated residual.
        for j in range(x.size):
            subtract(residual, x[j], columns[j])
        for j in range(x.size):
            score, price = dot(columns[j], residual), multipliers[k] * region.costs[j]
            rates[k, j] = reduced_gradient(x[j], score, region.lower[j], region.upper[j], price)
    return multipliers, rates
