"""`width`: the Gaussian mean width of T - T within a radius."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.sets import Set
from meanwidth.sets.draws import at_mean_norm
from meanwidth.sets.geometry import LocalSupport
from meanwidth.theory.arguments import LARGEST_N, count, seeded, sized_set
from meanwidth.theory.closed_forms import width_bound
from meanwidth.theory.differences import ProjectedSupport
from meanwidth.theory.estimate import Estimate, Kind, standard_error
from meanwidth.theory.roots import crossing, fall_at

# These limit the draws for a set that cannot sample its width, where each costs many projections.
_PLAIN_ENTRIES, _FEWEST_DRAWS, _MOST_DRAWS = 50_000, 8, 200
_LARGEST_PLAIN_DIMENSION = 10**7
# Doubling a huge radius multiplies the width by 1 or by 2, and this threshold tells which.
_STILL_GROWING = 1.5
# Slopes are taken over this share of the radius.
_SPACING = 0.005


def width(T: Set | None, d: int, radius: float, *, seed: int = 0) -> Estimate | None:
    """Return E sup <g, v> over the v in T - T with |v| <= radius.

    Signals are real and have d entries. The width is exact where a formula exists. Otherwise it is
    a mean over Gaussian draws, which the same `seed` repeats at every radius. It is None for a
    user's set that is not convex.

    Example:
        The width of the whole space is about radius * sqrt(d).

        >>> round(width(None, 10_000, radius=2))
        200
    """
    d = count("d", d, 1, LARGEST_N)
    radius = validation.number("radius", radius, finite=False)
    within = sized_set(T, d)
    if (function := Width.of(within, d, seeded(seed))) is None:
        return None
    if radius > validation.LARGEST_SCALE:
        # By now a bounded set's width has stopped growing, and any other is proportional to r.
        far = function(validation.LARGEST_SCALE)
        if far > _STILL_GROWING * function(validation.LARGEST_SCALE / 2):
            return Estimate(far / validation.LARGEST_SCALE * radius)
    draws = function.draws(min(radius, validation.LARGEST_SCALE))
    stderr = standard_error(draws)
    kind: Kind = "simulation" if stderr else "prediction"
    return Estimate(draws.mean(), kind, stderr, width_bound(within, d, radius))


def local_support(within: Set, g: Array) -> LocalSupport | None:
    """Return the support function of T - T within a radius: the set's own, or one by projection."""
    return within.local_support(g) or (ProjectedSupport(within, g) if within.convex else None)


class Width:
    """The function w(r), from one batch of draws that serves every radius."""

    def __init__(self, support: LocalSupport) -> None:
        self.draws = support

    @classmethod
    def of(cls, within: Set, d: int, rng: Generator) -> "Width | None":
        support = within.sampled_local_support(d, rng)
        if support is None:
            if d > _LARGEST_PLAIN_DIMENSION:
                raise ValueError(
                    f"d is {d}, but a set without `sampled_local_support` is limited to "
                    f"{_LARGEST_PLAIN_DIMENSION}"
                )
            draws = min(max(_PLAIN_ENTRIES // d, _FEWEST_DRAWS), _MOST_DRAWS)
            support = local_support(within, at_mean_norm(rng.standard_normal((draws, d)), d))
        return None if support is None else cls(support)

    def __call__(self, radius: float) -> float:
        return float(self.draws(radius).mean())

    def fixed_point(self, allowed: Callable[[float], float]) -> Estimate:
        """Return the least r with w(r) / r <= allowed(r), for a nondecreasing `allowed`."""

        def ratio(radius: float) -> float:
            slope, limit = self(radius) / radius, allowed(radius)
            return slope / limit if limit else np.inf if slope else 0.0

        root = crossing(ratio)
        if not 0 < root < np.inf:
            return Estimate(root, "rate")
        # The delta method: an error in w moves the root by that error over the ratio's slope.
        fall = fall_at(ratio, root, _SPACING)
        return Estimate(root, "rate", root * standard_error(self.draws(root)) / self(root) / fall)
