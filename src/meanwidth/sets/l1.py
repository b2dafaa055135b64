"""The l1 ball."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array, inner, reciprocal
from meanwidth.sets.base import real_dimension
from meanwidth.sets.blocks import Blocks, ShapedByBlocks
from meanwidth.sets.descriptions import Polyhedron, SumOfNorms
from meanwidth.sets.draws import at_mean_norm, gaussian_blocks, mean_largest_magnitude
from meanwidth.sets.families import Ball
from meanwidth.sets.geometry import LocalSupport, Packing, doublings
from meanwidth.sets.labelled import Labelled
from meanwidth.sets.shrinkage import shrink_magnitudes
from meanwidth.sets.support_curves import ball_curve, two_sided_curve


@dataclass(frozen=True, eq=False, repr=False)
class L1Ball(Ball, Labelled, ShapedByBlocks):
    """{x : sum_j weights_j |x_j| <= radius}, and x >= 0 if `nonnegative`.

    An entry of weight zero is free of the bound. A radius of None is chosen from the data, or
    follows from a `penalty`, which is the `alpha` of scikit-learn's Lasso.

    >>> import meanwidth as mw
    >>> fit = mw.recover([[1, 0], [0, 1]], [3, 1], L1Ball(penalty=1))
    >>> fit.x.round(6).tolist(), round(fit.within.radius, 6)
    ([1.0, 0.0], 1.0)
    """

    radius: float | None = None
    _: KW_ONLY
    weights: Any = None
    nonnegative: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(nonnegative=validation.flag("nonnegative", self.nonnegative))
        if self.weights is not None:
            self._remember_labels("weights")
            weights = validation.finite_array("weights", self.weights, real=True).ravel()
            if weights.min() < 0:
                raise ValueError(f"weights must be nonnegative, but one is {weights.min()}")
            self._store(weights=weights)

    @property
    def ordered(self) -> bool:
        return self.nonnegative

    @property
    def polyhedron(self) -> Polyhedron:
        lower = 0.0 if self.nonnegative else -math.inf
        return Polyhedron(lower, math.inf, self.entry_weights, self.size)

    @property
    def sum_of_norms(self) -> SumOfNorms:
        return SumOfNorms(self.radius, None, self.weights, self.nonnegative)

    def check_dimension(self, d: int) -> None:
        if self.weights is not None:
            self._require_entries("weights", self.weights.size, d)

    def _magnitudes(self, x: Array) -> Array:
        return np.maximum(x, 0) if self.nonnegative else np.abs(x)

    def project_flat(self, x: Array) -> Array:
        magnitudes = self._magnitudes(x)
        if self.weights is None:
            shrunk = shrink_magnitudes(magnitudes, self.known_size)
        else:
            shrunk, bound = magnitudes.copy(), self.weights > 0
            shrunk[bound] = shrink_magnitudes(shrunk[bound], self.known_size, self.weights[bound])
        if self.nonnegative:
            return shrunk
        if x.dtype.kind == "c":
            return x * np.divide(shrunk, magnitudes, out=np.zeros(x.size), where=shrunk > 0)
        return np.copysign(shrunk, x, out=shrunk)

    def shrunk(self, x: Array, threshold: float) -> Array:
        x = np.maximum(x, 0) if self.nonnegative else x
        return self.sum_of_norms.shrunk(x, np.abs(x), threshold)

    def size_of(self, x: Array) -> float:
        return float(np.abs(x).sum() if self.weights is None else inner(np.abs(x), self.weights))

    def dual_norm(self, g: Array) -> float:
        magnitudes = self._magnitudes(g)
        if self.weights is not None:
            magnitudes *= reciprocal(self.weights)
        return float(magnitudes.max())

    def unbounded_part(self, g: Array) -> Array | None:
        outward = np.maximum(g, 0) if self.nonnegative else g
        if self.radius == math.inf:
            return outward
        if self.weights is None or self.weights.all():
            return None
        return np.where(self.weights == 0, outward, 0)

    def degrees_of_freedom(self, x: Array) -> int:
        return self.structure_dimension(x) if self.nonnegative else super().degrees_of_freedom(x)

    @property
    def entry_weights(self) -> Any:
        """`weights`, or the 1 that all entries share."""
        return 1.0 if self.weights is None else self.weights

    def _curve(self, g: Array, weights: Any) -> LocalSupport:
        if self.nonnegative:
            return two_sided_curve(g.real, weights, self.known_size)
        return ball_curve(np.abs(g), weights, 2 * self.known_size)

    def local_support(self, g: Array) -> LocalSupport:
        return self._curve(g, self.entry_weights)

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        g, weights = gaussian_blocks(rng, d, weights=self.entry_weights, signed=self.nonnegative)
        curve, diameter = self._curve(at_mean_norm(g, d), weights), self.diameter(d)
        if self.nonnegative or self.weights is not None:
            return curve
        whole = np.array([diameter * mean_largest_magnitude(d)])
        return lambda radius: whole if radius >= diameter else curve(radius)

    def diameter(self, d: int) -> float:
        lightest = np.ones(min(d, 2)) if self.weights is None else np.sort(self.weights)[:2]
        if lightest[0] == 0:
            return math.inf
        reach = self.known_size / lightest
        return math.hypot(*reach) if self.nonnegative else 2 * float(reach[0])

    def symmetric_superset(self) -> Self:
        return replace(self, nonnegative=False)

    def packings(self, d: int) -> list[Packing]:
        if self.weights is None:
            return [Packing(d, self.known_size, power=1)]
        weights = np.sort(self.weights)
        free = d - int(np.count_nonzero(weights))
        return [Packing(free)] + [
            Packing(count, self.known_size / weights[count - 1], power=1)
            for count in doublings(d)
            if count > free
        ]

    def _blocks(self, x0: Array) -> Blocks:
        size = real_dimension(x0, 1)
        return Blocks(np.abs(x0), self.known_size, size, self.entry_weights, self.nonnegative)
