"""Support functions of convex sets cut by a ball, for many g and at every radius at once.

The maximiser of <g, v> over K within radius r is the projection of t g on K, for the t at which
that has norm r. For these sets it moves along straight pieces p + t q with p orthogonal to q, so
on each piece the support function is <g, p> + |q| sqrt(r^2 - |p|^2).
"""

from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.core.caching import cached_property
from meanwidth.sets.geometry import LocalSupport


@dataclass(frozen=True, eq=False)
class SupportCurve:
    """The pieces in order, with a row for each g. A piece that is never reached starts at inf."""

    start: Array
    """The t at which the piece starts."""
    gain: Array
    """<g, p>."""
    fixed: Array
    """|p|^2."""
    moving: Array
    """|q|^2."""

    @cached_property
    def _squared_radii(self) -> Array:
        reached = np.isfinite(self.start)
        return np.where(
            reached, self.fixed + np.where(reached, self.start, 0) ** 2 * self.moving, np.inf
        )

    def __call__(self, radius: float) -> Array:
        pieces = np.count_nonzero(self._squared_radii <= radius**2, axis=1) - 1
        at = np.arange(pieces.size), pieces
        return self.gain[at] + np.sqrt(self.moving[at] * np.maximum(radius**2 - self.fixed[at], 0))

    def beside(self, other: "SupportCurve") -> "SupportCurve":
        """The curve of the product of two sets."""
        starts = np.hstack([self.start[:, 1:], other.start[:, 1:]])
        order = starts.argsort(axis=1, kind="stable")
        ours = _from_zero((order < self.start.shape[1] - 1).cumsum(axis=1))
        theirs = np.arange(ours.shape[1]) - ours
        return SupportCurve(
            _from_zero(_pick(starts, order)),
            _pick(self.gain, ours) + _pick(other.gain, theirs),
            _pick(self.fixed, ours) + _pick(other.fixed, theirs),
            _pick(self.moving, ours) + _pick(other.moving, theirs),
        )


def ball_curve(magnitudes: Array, weights: Array | float, radius: float) -> SupportCurve:
    """For {v : sum weights |v| <= radius}. On piece k the largest magnitudes / weights survive."""
    if radius == np.inf:
        weights, radius = 0.0, 0.0
    weights = np.broadcast_to(weights, magnitudes.shape)
    free = np.sum(magnitudes**2, axis=1, where=weights == 0, keepdims=True)
    levels, masses = _by_level(magnitudes, weights)
    next_levels = _from_zero(levels[:, :0:-1])[:, ::-1]
    mass = masses.cumsum(axis=1)
    share = reciprocal(mass)
    # Sums of nonnegative terms, so that ties give exact zeros and nothing cancels.
    excess = (mass * (levels - next_levels)).cumsum(axis=1)
    scatter = (masses * share * _from_zero((excess**2 * share)[:, :-1])).cumsum(axis=1)
    start = np.divide(radius, excess, out=np.full(excess.shape, np.inf), where=excess > 0)
    return SupportCurve(
        _from_zero(start[:, ::-1]),
        _from_zero(radius * (next_levels + excess * share)[:, ::-1]),
        _from_zero(radius**2 * share[:, ::-1]),
        np.hstack([np.sum(magnitudes**2, axis=1, keepdims=True), scatter[:, ::-1] + free]),
    )


def two_sided_curve(values: Array, weights: Array | float, radius: float) -> SupportCurve:
    """For the v whose positive and negative parts each have weighted sum at most `radius`."""
    positive = ball_curve(np.maximum(values, 0), weights, radius)
    return positive.beside(ball_curve(np.maximum(-values, 0), weights, radius))


def box_curve(magnitudes: Array, sides: Array | float) -> SupportCurve:
    """For {v : |v| <= sides}. Each piece holds one more entry at its side."""
    sides = np.broadcast_to(sides, magnitudes.shape)
    start = np.divide(sides, magnitudes, out=np.full(sides.shape, np.inf), where=magnitudes > 0)
    order = start.argsort(axis=1)
    magnitudes, sides = _pick(magnitudes, order), _pick(np.where(start < np.inf, sides, 0), order)
    return SupportCurve(
        _from_zero(_pick(start, order)),
        _from_zero((sides * magnitudes).cumsum(axis=1)),
        _from_zero((sides**2).cumsum(axis=1)),
        _from_zero((magnitudes[:, ::-1] ** 2).cumsum(axis=1))[:, ::-1],
    )


def top_squares(magnitudes: Array, weights: Array | float, count: int) -> Array:
    """The sum of the `count` largest squares in each row; a weight sqrt(c) marks c merged ones."""
    levels, masses = _by_level(magnitudes, np.broadcast_to(weights, magnitudes.shape))
    taken = np.clip(count - masses.cumsum(axis=1) + masses, 0, masses)
    return np.sum(taken * levels**2, axis=1)


def cone_curve(squares: Array) -> LocalSupport:
    """For a cone, on which the projections of the g have these squared norms."""
    norms = np.sqrt(squares)
    return lambda radius: radius * norms


def _by_level(magnitudes: Array, weights: Array) -> tuple[Array, Array]:
    """magnitudes / weights in decreasing order, and the squared weights in that order."""
    levels = magnitudes * reciprocal(weights)
    order = (-levels).argsort(axis=1)
    return _pick(levels, order), _pick(weights, order) ** 2


def _pick(values: Array, places: Array) -> Array:
    return np.take_along_axis(values, places, axis=1)


def _from_zero(values: Array) -> Array:
    return np.pad(values, ((0, 0), (1, 0)))
