"""The Euclidean ball."""

import math
from dataclasses import dataclass

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.sets.base import Ball, real_dimension


@dataclass(frozen=True, eq=False, repr=False)
class L2Ball(Ball):
    """{x : |x| <= radius}. A radius of None is chosen from the data."""

    radius: float | None = None

    def project_flat(self, x: Array) -> Array:
        norm = self.size_of(x)
        return x if norm <= self.known_size else x * (self.known_size / norm)

    def size_of(self, x: Array) -> float:
        return math.sqrt(squared_norm(x))

    def dual_norm(self, g: Array) -> float:
        return self.size_of(g)

    def structure_dimension(self, x: Array) -> int:
        return real_dimension(x, x.size if x.any() else 0)
