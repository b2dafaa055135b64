"""What lies in the span of a support, and so could replace part of it at no cost."""

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem

# A squared cosine this small is zero to the rounding of a Gram matrix.
ORTHOGONAL_GAIN = 1e-20


def outside_span(vector: Array, columns: Array, inverse: Array) -> Array:
    """The part of a vector that columns (in rows) with this inverse Gram matrix cannot fit."""
    for _ in range(2):
        vector = vector - (inverse @ (columns.conj() @ vector)) @ columns
    return vector


def probe_correlations(problem: Problem, columns: Array, inverse: Array) -> Array:
    """A' v, for a patternless v of at most unit norm outside the span: zero for columns within."""
    probe: Array = np.sin(np.arange(1.0, problem.y.size + 1) ** 2).astype(problem.dtype)
    return problem.adjoint(outside_span(probe / squared_norm(probe) ** 0.5, columns, inverse))
