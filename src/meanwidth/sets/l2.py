"""The Euclidean ball."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.sets.base import real_dimension
from meanwidth.sets.blocks import Blocks
from meanwidth.sets.draws import mean_norm
from meanwidth.sets.families import Ball
from meanwidth.sets.geometry import Cone, LocalSupport, Neighbourhood, Packing


@dataclass(frozen=True, eq=False, repr=False)
class L2Ball(Ball):
    """{x : |x| <= radius}. A radius of None is chosen from the data."""

    radius: float | None = None

    is_euclidean_ball = True

    def project_flat(self, x: Array) -> Array:
        norm = self.size_of(x)
        return x if norm <= self.known_size else x * (self.known_size / norm)

    def shrunk(self, x: Array, threshold: float) -> Array:
        return x * max(1 - threshold / (self.size_of(x) or math.inf), 0)

    def size_of(self, x: Array) -> float:
        return math.sqrt(squared_norm(x))

    def dual_norm(self, g: Array) -> float:
        return self.size_of(g)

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
        return Blocks(np.array([self.size_of(x0)]), self.known_size, real_dimension(x0, x0.size))

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone:
        return self._blocks(x0).tangent_cone(self.is_tight(x0), rng)

    def neighbourhood(self, x0: Array, rng: Generator) -> Neighbourhood:
        return self._blocks(x0).neighbourhood(rng)
