"""The real sets that are cut out by bounds on entries and one weighted l1 budget."""

import math
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.models.problem import Problem
from meanwidth.sets import L1Ball, Simplex
from meanwidth.sets.box import Intervals


class Polyhedron(NamedTuple):
    """{x : lower <= x <= upper, sum_j costs_j |x_j| <= budget}, or = budget if `spend_all`."""

    lower: Array
    upper: Array
    costs: Array
    budget: float
    spend_all: bool


def is_polyhedral(problem: Problem) -> bool:
    return not problem.is_complex and isinstance(problem.within, L1Ball | Simplex | Intervals)


def polyhedron_of(problem: Problem) -> Polyhedron:
    within, d = problem.within, problem.d
    if isinstance(within, Intervals):
        lower, upper = within.bounds
        return Polyhedron(np.full(d, lower), np.full(d, upper), np.zeros(d), 0.0, False)
    upper = np.full(d, math.inf)
    if isinstance(within, Simplex):
        return Polyhedron(np.zeros(d), upper, np.ones(d), within.total, True)
    assert isinstance(within, L1Ball)
    lower = np.zeros(d) if within.nonnegative else -upper
    costs = np.ones(d) if within.weights is None else within.weights.copy()
    return Polyhedron(lower, upper, costs, within.known_size, False)


@kernel
def pull(x: float, correlation: float, lower: float, upper: float, price: float) -> float:
    """The rate at which the Lagrangian falls as one entry moves, signed by the way it should go.

    `price` is the multiplier times the entry's cost. The optimum is where every pull is zero.
    """
    up = correlation - (price if x >= 0 else -price)
    if up > 0 and x < upper:
        return up
    down = correlation - (price if x > 0 else -price)
    return down if down < 0 and x > lower else 0.0


@kernel
def violations(x: Array, correlations: Array, region: Polyhedron, multiplier: float) -> Array:
    """The size of every entry's pull."""
    sizes = np.empty(x.size)
    for j in range(x.size):
        price = multiplier * region.costs[j]
        sizes[j] = abs(pull(x[j], correlations[j], region.lower[j], region.upper[j], price))
    return sizes
