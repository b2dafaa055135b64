"""Restarts for any set, at growing distances from the best point."""

import math
from collections.abc import Iterator

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Point, Problem

_DISTANCES = (0.5, 1.0, 2.0, 4.0) * 3


def perturbed(problem: Problem, best: Point) -> Iterator[Array]:
    """Add Gaussian noise to x, in multiples of the size of its nonzero entries."""
    size = math.sqrt(squared_norm(best.x) / max((best.x != 0).sum(), 1))
    for distance in _DISTANCES if size else ():
        noise = problem.rng.standard_normal(problem.unknowns).view(problem.dtype)
        yield best.x + distance * size * noise
