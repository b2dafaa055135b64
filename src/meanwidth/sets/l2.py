"""The Euclidean ball."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.sets.base import real_dimension
from meanwidth.sets.blocks import Blocks, ShapedByBlocks
from meanwidth.sets.draws import mean_norm
from meanwidth.sets.families import BallOfParts
from meanwidth.sets.geometry import LocalSupport, Packing


@dataclass(frozen=True, eq=False, repr=False)
class L2Ball(BallOfParts, ShapedByBlocks):
    """{x : |x| <= radius}. A radius of None is chosen from the data."""

    radius: float | None = None

    is_euclidean_ball = True

    def _split(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        return np.sqrt([squared_norm(x)]), lambda share: share * x

    def structure_dimension(self, x: Array) -> int:
        return real_dimension(x, x.size if x.any() else 0)

    def local_support(self, g: Array) -> LocalSupport:
        norms, diameter = np.linalg.norm(g, axis=1), 2 * self.known_size
        return lambda radius: min(radius, diameter) * norms

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        return self.local_support(np.array([[mean_norm(d)]]))

    def packings(self, d: int) -> list[Packing]:
        return [Packing(d, self.known_size, power=0.5)]

    def _blocks(self, x0: Array) -> Blocks:
        return Blocks(self._split(x0)[0], self.known_size, real_dimension(x0, x0.size))
