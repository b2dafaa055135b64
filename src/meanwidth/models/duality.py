"""Proofs for the linear model over a convex set."""

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.models.problem import Problem

# A column whose cosine with the residual is below this is orthogonal to it up to rounding.
ORTHOGONAL = 2e-13


def bounded_part(problem: Problem, correlations: Array, residual_norm: float) -> Array | None:
    """A' r without its part along the set's unbounded directions, if that part is only rounding.

    Dropping it is exact for a matrix whose columns differ from A's by a relative `ORTHOGONAL`,
    which is the kind of guarantee that QR gives for least squares.
    """
    unbounded = problem.within.unbounded_part(correlations)
    if unbounded is None or not unbounded.any():
        return correlations
    if (np.abs(unbounded) > ORTHOGONAL * residual_norm * problem.design.column_magnitudes).any():
        return None
    return correlations - unbounded


def dual_bound(problem: Problem, residual: Array, correlations: Array) -> float:
    """A lower bound on the loss over the set, from any vector r and its correlations A' r.

    With h the support function, every x in the set has <r, y - A x> >= <r, y> - h(A' r), so by
    Cauchy-Schwarz its loss is at least (<r, y> - h(A' r))^2 / |r|^2. The optimal residual makes
    this an equality.
    """
    size = squared_norm(residual) ** 0.5
    bounded = bounded_part(problem, correlations, size) if size else None
    reach = None if bounded is None else problem.within.support_function(bounded)
    if reach is None:
        return 0.0
    return (max(inner(residual, problem.y) - float(reach), 0.0) / size) ** 2


def is_proved(problem: Problem, loss: float, bound: float, share: float = 1.0) -> bool:
    """Whether `loss` is optimal, to this share of the tolerance."""
    return loss <= share * problem.zero_loss or loss - bound <= share * problem.tol * loss
