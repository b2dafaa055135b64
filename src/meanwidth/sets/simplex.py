"""The simplex."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.sets.base import BuiltIn, ConvexSet
from meanwidth.sets.blocks import Blocks, ShapedByBlocks
from meanwidth.sets.descriptions import Polyhedron, SumOfNorms
from meanwidth.sets.draws import at_mean_norm, gaussian_blocks
from meanwidth.sets.geometry import LocalSupport, Packing
from meanwidth.sets.l1 import L1Ball
from meanwidth.sets.shrinkage import project_on_simplex
from meanwidth.sets.support_curves import two_sided_curve


@dataclass(frozen=True, eq=False, repr=False)
class Simplex(BuiltIn, ConvexSet, ShapedByBlocks):
    """{x : x >= 0, sum(x) = total}."""

    total: float = 1.0

    def __post_init__(self) -> None:
        self._store(total=validation.number("total", self.total))

    @property
    def ordered(self) -> bool:
        return True

    @property
    def polyhedron(self) -> Polyhedron:
        return Polyhedron(0.0, math.inf, 1.0, self.total, spend_all=True)

    @property
    def sum_of_norms(self) -> SumOfNorms:
        return SumOfNorms(self.total, nonnegative=True)

    def project_flat(self, x: Array) -> Array:
        return project_on_simplex(x, self.total)

    def support_function(self, g: Array) -> float:
        return self.total * float(g.max())

    def degrees_of_freedom(self, x: Array) -> int:
        return max(int(np.count_nonzero(x)) - 1, 0)

    def local_support(self, g: Array) -> LocalSupport:
        """Differences sum to zero. For a centred g the maximiser does so without being made to."""
        return two_sided_curve(g.real - g.real.mean(axis=1, keepdims=True), 1.0, self.total)

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        g, weights = gaussian_blocks(rng, d, signed=True)
        centred = g - weights * np.sum(g * weights, axis=1, keepdims=True) / d
        return two_sided_curve(at_mean_norm(centred, d - 1), weights, self.total)

    def diameter(self, d: int) -> float:
        return math.sqrt(2) * self.total if d > 1 else 0.0

    def symmetric_superset(self) -> L1Ball:
        return L1Ball(self.total)

    def packings(self, d: int) -> list[Packing]:
        """One entry takes up the rest of the total."""
        return [Packing(d - 1, self.total, power=1, at_origin=False)]

    def _blocks(self, x0: Array) -> Blocks:
        return Blocks(x0, self.total, one_sided=True, exact_total=True)
