"""The real sets that are cut out by bounds on entries and one weighted l1 budget."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.models.problem import Problem
from meanwidth.sets.descriptions import Polyhedron


def is_polyhedral(problem: Problem) -> bool:
    return not problem.is_complex and problem.within.polyhedron is not None


def polyhedron_of(problem: Problem) -> Polyhedron:
    polyhedron = problem.within.polyhedron
    assert polyhedron is not None
    return polyhedron.per_entry(problem.d)


def in_units(region: Polyhedron, scales: Array) -> Polyhedron:
    """The polyhedron of the entries times positive `scales`."""
    lower, upper, costs, budget, spend_all = region
    return Polyhedron(lower * scales, upper * scales, costs / scales, budget, spend_all)


def from_units(region: Polyhedron, scales: Array, entries: Array) -> Array:
    """The way back to `region`. An entry at a bound gets that bound exactly."""
    x = np.minimum(np.maximum(entries / scales, region.lower), region.upper)
    np.copyto(x, region.lower, where=entries <= region.lower * scales)
    np.copyto(x, region.upper, where=entries >= region.upper * scales)
    return x


@kernel
def reduced_gradient(x: float, score: float, lower: float, upper: float, price: float) -> float:
    """The rate at which the Lagrangian falls as one entry moves, signed by the way it should go.

    `price` is the multiplier times the entry's cost. At the optimum every such rate is zero.
    """
    up = score - (price if x >= 0 else -price)
    if up > 0 and x < upper:
        return up
    down = score - (price if x > 0 else -price)
    return down if down < 0 and x > lower else 0.0


@kernel
def reduced_gradients(
    x: Array, correlations: Array, region: Polyhedron, multiplier: float
) -> Array:
    rates = np.empty(x.size)
    for j in range(x.size):
        price = multiplier * region.costs[j]
        rates[j] = reduced_gradient(x[j], correlations[j], region.lower[j], region.upper[j], price)
    return rates
