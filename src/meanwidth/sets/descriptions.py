"""Plain descriptions that a set may give of itself. Fast solvers work from these."""

from typing import Any, NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.sets.shrinkage import kept_shares


class Polyhedron(NamedTuple):
    """The real x with lower <= x <= upper and sum_j costs_j |x_j| <= budget.

    The sum equals the budget if `spend_all`. A bound or a cost is a flat array, or one number that
    holds for every entry.
    """

    lower: Any
    upper: Any
    costs: Any = 0.0
    budget: float = 0.0
    spend_all: bool = False

    def per_entry(self, d: int) -> "Polyhedron":
        """The same polyhedron with arrays throughout, as kernels need them."""
        lower, upper, costs = (np.full(d, values, float) for values in self[:3])
        return Polyhedron(lower, upper, costs, self.budget, self.spend_all)


class SumOfNorms(NamedTuple):
    """The x whose groups have Euclidean norms with sum_b weights_b |x_b| <= radius.

    Attributes:
        radius: It is None while it has yet to be chosen.
        group_of: Each entry's group, numbered from 0. None makes each entry its own group.
        weights: The weight of each group. None stands for weights of 1.
        nonnegative: Whether the set is narrowed further, to signals with no negative entry.
    """

    radius: Any
    group_of: Array | None = None
    weights: Array | None = None
    nonnegative: bool = False

    def norms(self, x: Array) -> Array:
        return np.abs(x) if self.group_of is None else group_norms(self.group_of, x)

    def shrunk(self, x: Array, norms: Array, threshold: float, lengths: Any = None) -> Array:
        """x with each group's norm, as given, cut by its weight, its length and the threshold."""
        kept = kept_shares(norms, self.weights, lengths, threshold)
        return x * (kept if self.group_of is None else kept[self.group_of])


class ColumnCount(NamedTuple):
    """The x with at most `size` nonzero groups of entries, not counting those in `keep`.

    `size`, `group_of` and `nonnegative` are as in `SumOfNorms`.
    """

    size: Any
    group_of: Array | None = None
    keep: tuple[int, ...] = ()
    nonnegative: bool = False

    @property
    def largest_group(self) -> int:
        return 1 if self.group_of is None else int(np.bincount(self.group_of).max())


def group_norms(group_of: Array, x: Array) -> Array:
    return np.sqrt(np.bincount(group_of, weights=squared_modulus(x)))
