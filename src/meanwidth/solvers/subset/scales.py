"""The scales of columns and of rounding, which every search over supports needs."""

import math

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.designs import Design
from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import Problem

# A unit column within this distance of the span of others differs from it by rounding alone.
DEPENDENT = ORTHOGONAL / 2
# A column is firm if its best swap costs this many times the noise variance times log d.
FIRM_MARGIN = 2.0
# A swap is a tie if it costs less than this share of its drop, and the drop more than this of |y|^2.
TIE = 1e-9
# Estimates of equal norms scatter by about 0.18 in the logarithm.
_ESTIMATION_SCATTER = 0.22


def inverse_norms(design: Design) -> Array:
    """1 over the norm of each column, or 0 for a zero column; estimated for a large operator."""

    def measure() -> Array:
        inverses = reciprocal(np.sqrt(design.squared_column_norms))
        if not design.explicit and inverses.any():
            logs = np.log(inverses[inverses > 0])
            if logs.std() < _ESTIMATION_SCATTER:
                inverses[inverses > 0] = np.exp(logs.mean())
        return inverses

    return design.remember(inverse_norms, measure)


def loss_rounding(problem: Problem, loss: float) -> float:
    """A change in this loss that is too small to be progress, or to be told from rounding."""
    return 1e-10 * loss + 1e-14 * math.sqrt(loss * problem.null_loss) + problem.zero_loss / 10
