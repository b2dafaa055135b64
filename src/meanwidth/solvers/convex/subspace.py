"""What the least-squares solvers share: the columns that are free, scaled to unit norm."""

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.designs import Design
from meanwidth.models.problem import Problem
from meanwidth.sets import Ball, Support, WholeSpace


def is_subspace(problem: Problem) -> bool:
    """Whether the set is a coordinate subspace, over which the fit is plain least squares."""
    within = problem.within
    endless_ball = isinstance(within, Ball) and within.size == np.inf
    return not within.ordered and (isinstance(within, WholeSpace | Support) or endless_ball)


class Subspace:
    """The design restricted to the entries that may be nonzero."""

    def __init__(self, problem: Problem) -> None:
        self._zeros, design = problem.zeros, problem.design
        self._free: Array | slice = slice(None)
        if isinstance(problem.within, Support):
            free = self._free = np.flatnonzero(problem.within.mask)
            design = design.remember(problem.within, lambda: problem.design.take_columns(free))
        self.design: Design = design
        self.scales = reciprocal(np.sqrt(problem.design.squared_column_norms[self._free]))

    def signal(self, coefficients: Array) -> Array:
        x = self._zeros()
        x[self._free] = coefficients
        return x
