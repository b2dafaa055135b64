"""The scales of columns, which a count of nonzeros ignores and so every search divides out."""

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.designs import Design
from meanwidth.models.duality import ORTHOGONAL

# A unit column within this distance of the span of others differs from it by rounding alone.
DEPENDENT = ORTHOGONAL / 2
# Estimates of equal norms scatter by about 0.18 in the logarithm.
_ESTIMATION_SCATTER = 0.22


def inverse_norms(design: Design) -> Array:
    """1 over the norm of each column, or 0 for a zero column; estimated for a large operator."""
    return design.remember(inverse_norms, lambda: _inverse_norms(design))


def _inverse_norms(design: Design) -> Array:
    inverses = reciprocal(np.sqrt(design.squared_column_norms))
    if not design.explicit and (nonzero := inverses > 0).any():
        logs = np.log(inverses[nonzero])
        if logs.std() < _ESTIMATION_SCATTER:
            inverses[nonzero] = np.exp(logs.mean())
    return inverses
