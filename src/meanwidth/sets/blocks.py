"""The shape around a signal of the sets that bound a weighted sum of norms of blocks."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.sets.base import BOUNDARY_TOLERANCE
from meanwidth.sets.draws import gaussian_blocks, kinds_of_block, mean_norm
from meanwidth.sets.geometry import Cone, Geometry, Neighbourhood

# A neighbourhood is projected many times over, and so gets fewer draws than a single average.
NEIGHBOURHOOD_ENTRIES = 80_000
# The deterministic bound costs one integral for each kind of block.
_MOST_KINDS = 16


@dataclass(frozen=True, eq=False)
class Blocks:
    """A signal in {x : sum of weights * block norms <= total}.

    Attributes:
        norms: The signal's norm on each block.
        sizes: The real parameters in each block, or in all alike.
        weights: The weight of each block, or of all alike.
        one_sided: Whether the blocks are single entries that cannot be negative.
        exact_total: Whether the sum must equal the total.
    """

    norms: Array
    total: float
    sizes: Any = 1
    weights: Any = 1.0
    one_sided: bool = False
    exact_total: bool = False

    def tangent_cone(self, rng: Generator) -> Cone:
        sizes, weights = np.broadcast_arrays(self.sizes, self.weights, self.norms)[:2]
        active = self.norms > 0
        spent = float(self.norms @ weights)
        bound = (weights > 0) & (spent >= self.total * (1 - BOUNDARY_TOLERANCE) or self.exact_total)
        half_lines = ~active & ~bound & self.one_sided
        unbound = Cone.orthant(int(sizes[~bound & ~half_lines].sum()), int(half_lines.sum()))
        slope = float(np.sum(weights[active & bound] ** 2))
        if slope == 0:
            return unbound
        idle = bound & ~active
        parameters, idle_parameters = int(sizes[active & bound].sum()), int(sizes[idle].sum())
        cone = descent_cone(
            rng, parameters, slope, *self._draw(rng, idle), idle_parameters, self.exact_total
        ).beside(unbound)
        excess = self._least_excess(slope, idle)
        return cone._replace(
            upper=None if excess is None else unbound.dimension + parameters + excess
        )

    def neighbourhood(self, rng: Generator) -> Neighbourhood:
        """Noise on a nonzero block matters only along the signal, and by its length across it."""
        active = self.norms > 0
        count = int(active.sum())
        across_sizes = np.broadcast_to(self.sizes, active.shape)[active] - 1
        across = count if across_sizes.any() else 0
        idle, idle_weights = self._draw(
            rng, ~active, beside=count + across, entries=NEIGHBOURHOOD_ENTRIES
        )
        draws = len(idle)
        across_noise = np.sqrt(2 * rng.standard_gamma(across_sizes[:across] / 2, (draws, across)))
        noise = np.hstack([across_noise, rng.standard_normal((draws, count)), idle])
        signal = np.concatenate([np.zeros(across), self.norms[active], np.zeros(idle.shape[1])])
        active_weights = np.broadcast_to(_of(self.weights, active), (draws, count))
        weights = np.hstack([active_weights, idle_weights])

        def project(points: Array) -> Array:
            values = points if self.one_sided else np.abs(points[:, across:])
            if across:
                values[:, :count] = np.hypot(values[:, :count], points[:, :count])
            shrunk = _thresholded(values, weights, -self.total, 0, self.exact_total)[1]
            if self.one_sided:
                return shrunk
            ratios = shrunk * reciprocal(values)
            return points * np.hstack([ratios[:, :across], ratios])

        return Neighbourhood(signal, noise, project)

    def _draw(self, rng: Generator, chosen: Array, **budget: int) -> tuple[Array, Array]:
        return gaussian_blocks(
            rng,
            int(chosen.sum()),
            weights=_of(self.weights, chosen),
            sizes=_of(self.sizes, chosen),
            signed=self.one_sided,
            **budget,
        )

    def _least_excess(self, slope: float, idle: Array) -> float | None:
        kinds = kinds_of_block(int(idle.sum()), _of(self.weights, idle), _of(self.sizes, idle))
        weights, sizes, repeats = kinds
        if repeats.size > _MOST_KINDS:
            return None
        return least_excess(slope, weights, sizes, repeats / (1 + self.one_sided))


class ShapedByBlocks(Geometry, ABC):
    """A set whose shape around a signal is that of its `Blocks`."""

    @abstractmethod
    def _blocks(self, x0: Array) -> Blocks: ...

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone:
        return self._blocks(x0).tangent_cone(rng)

    def neighbourhood(self, x0: Array, rng: Generator) -> Neighbourhood:
        return self._blocks(x0).neighbourhood(rng)


def descent_cone(
    rng: Generator,
    parameters: int,
    slope: float,
    values: Array,
    weights: Array,
    idle_parameters: int,
    exact_total: bool = False,
) -> Cone:
    """The cone at a point with so many parameters, where the norm's gradient has square `slope`.

    Beyond `parameters` - 1 free directions, a Gaussian's squared projection on it is the least
    (g - t sqrt(slope))^2 + sum (values - t weights)_+^2, the values being those of idle blocks.
    """
    free = Cone.orthant(parameters - 1)
    if idle_parameters == 0:
        return free if exact_total else free.beside(Cone.orthant(0, 1)._replace(least=1))
    # Most of the variance is the term linear in g, which exact moments take out of the mean.
    g = rng.standard_normal(len(values))
    along = math.sqrt(slope) * (g - g.mean()) / g.std(ddof=1)
    threshold, shrunk = _thresholded(values, weights, along, slope, exact_total)
    squares = (along - threshold * slope) ** 2 / slope + np.sum(shrunk**2, axis=1)
    stderr = float(np.std(squares + 2 * threshold.mean() * along)) / math.sqrt(squares.size)
    rest = Cone.from_draws(squares, 1 - exact_total, idle_parameters + 1 - exact_total)
    return free.beside(rest._replace(stderr=stderr))


def tail_square(threshold: Any, size: int = 1) -> Any:
    """E (|g| - threshold)_+^2 for a standard Gaussian g with `size` entries."""
    from scipy.special import gammaincc

    beyond = [gammaincc((size + power) / 2, threshold**2 / 2) for power in range(3)]
    return size * beyond[2] - 2 * threshold * mean_norm(size) * beyond[1] + threshold**2 * beyond[0]


def least_excess(slope: float, weights: Array, sizes: Array, repeats: Array) -> float:
    """The least over t of slope t^2 + E sum (|g_block| - t weight)_+^2, for kinds of block."""
    if not repeats.any():
        return 0.0
    kinds = list(zip(weights, sizes, repeats, strict=True))
    return least_value(
        lambda t: slope * t**2 + sum(count * tail_square(t * w, size) for w, size, count in kinds),
        math.sqrt(sizes @ repeats / slope),
    )


def least_value(convex_function: Any, highest: float) -> float:
    """The minimum on [0, highest]."""
    from scipy.optimize import minimize_scalar

    found = minimize_scalar(convex_function, bounds=(0, highest), options={"xatol": 0})
    return float(min(found.fun, convex_function(0.0)))


def _thresholded(
    values: Array, weights: Array, offset: Any, slope: float, any_sign: bool
) -> tuple[Array, Array]:
    """For each row, t and s = (values - t weights)_+ with <weights, s> + offset = slope t.

    Unless `any_sign`, a negative t becomes 0. Newton's method rises to t in a few passes.
    """
    moments, masses = weights * values, weights * weights
    threshold = np.full(len(values), -np.inf if any_sign else 0.0)
    above = np.ones(values.shape, bool) if any_sign else values > 0
    while True:
        steepness = slope + np.einsum("ij,ij->i", masses, above)
        excess = offset + np.einsum("ij,ij->i", moments, above)
        root = np.divide(excess, steepness, out=threshold.copy(), where=steepness > 0)
        threshold = np.maximum(threshold, root)
        shrunk = values - threshold[:, None] * weights
        still_above = above & (shrunk > 0)
        if np.array_equal(above, still_above):
            return threshold, np.maximum(shrunk, 0, out=shrunk)
        above = still_above


def _of(per_block: Any, chosen: Array) -> Any:
    return per_block[chosen] if np.ndim(per_block) else per_block
