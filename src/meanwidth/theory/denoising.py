"""How much Gaussian noise survives the projection on T. Every sharp prediction rests on this.

For rows of covariance F, the error h at noise level tau minimises h'F h / 2 - tau <F^(1/2) g, h>
over T - x0. With F = I that is P(x0 + tau g) - x0.
"""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array
from meanwidth.sets import Set
from meanwidth.sets.geometry import Neighbourhood
from meanwidth.theory.low_rank import low_rank_neighbourhood

# Noise levels lie on a grid with this many steps to a doubling; between them, logarithms are
# interpolated, which moves an error by less than 0.3%.
_STEPS_PER_DOUBLING = 3
# A user's projection may be iterative, and so less exact than a built-in one.
_PLAIN_RESOLUTION = 1e-5
# These limit the draws for a set that has only `project`, which takes them one at a time.
_PLAIN_ENTRIES, _FEWEST_DRAWS, _MOST_DRAWS = 100_000, 4, 400
# An error in a metric is found to this relative precision, well within the noise of the draws.
_PRECISION, _MOST_STEPS = 0.01, 2000


class Metric(NamedTuple):
    """A covariance F, as it acts on the rows of a batch.

    Attributes:
        times: The function h -> F h.
        noise: Draws of F^(1/2) g.
        largest: The largest eigenvalue.
        condition: The ratio of the largest eigenvalue to the smallest.
    """

    times: Callable[[Array], Array]
    noise: Array
    largest: float
    condition: float


class Moments(NamedTuple):
    """Means at one noise level tau, each divided by tau^2.

    Attributes:
        error: E |h|^2.
        misfit: E h'F h.
        freedom: tau E <F^(1/2) g, h>, the degrees of freedom.
        scatter: The variance of |h|^2 / tau^2 from one draw to the next.
        variance: The sampling variance of `error`.
    """

    error: float
    misfit: float
    freedom: float
    scatter: float
    variance: float


class Denoiser:
    """The moments at any noise level, from one batch of draws."""

    def __init__(self, around: Neighbourhood, metric: Metric | None, scale: float = 0.0) -> None:
        """`scale` is a noise level that the caller cares about."""
        self._around, self._metric = around, metric
        largest_entry = float(np.abs(around.signal).max(initial=0))
        # Smaller noise sees only the tangent cone, and larger noise only where T is unbounded.
        self.smallest_level = (largest_entry or scale or 1.0) * around.resolution
        self._largest_level = (max(largest_entry, scale) or 1.0) / around.resolution
        self._last_errors = np.zeros_like(around.noise)
        self._grid: dict[int, Array] = {}
        self._dilation: Callable[[float], float] = lambda level: 1.0

    @classmethod
    def of(
        cls,
        within: Set,
        x0: Array,
        rng: Generator,
        factor: Array | None = None,
        scale: float = 0.0,
        effort: int = 1,
    ) -> Self:
        """Build it for white rows times `factor`. `effort` multiplies the number of plain draws."""
        if factor is None:
            return cls(_neighbourhood(within, x0, rng, effort), None, scale)
        around = _plain_neighbourhood(within, x0, rng, effort)
        covariance = factor.T @ factor.conj()
        smallest, largest = np.linalg.eigvalsh(covariance)[[0, -1]]
        noise = around.noise @ factor.conj()
        return cls(
            around, Metric(lambda h: h @ covariance, noise, largest, largest / smallest), scale
        )

    @classmethod
    def stiffened(cls, within: Set, x0: Array, rng: Generator, radial: float, scale: float) -> Self:
        """Build it for the F that has the eigenvalue `radial` along a real x0, and 1 across it."""
        around = _neighbourhood(within, x0, rng)
        unit = around.signal / np.linalg.norm(around.signal)
        along = math.sqrt(radial - 1) * rng.standard_normal(len(around.noise))
        metric = Metric(
            lambda h: h + np.outer((radial - 1) * (h @ unit), unit),
            around.noise + np.outer(along, unit),
            largest=radial,
            condition=radial,
        )
        return cls(around, metric, scale)

    def dilated(self, dilation: Callable[[float], float]) -> Self:
        """Return the denoiser of the set times dilation(level), on the same draws."""
        other = copy.copy(self)
        other._dilation, other._grid = dilation, {}
        return other

    def __call__(self, level: float) -> Moments:
        level = min(max(level, self.smallest_level), self._largest_level)
        place = _STEPS_PER_DOUBLING * math.log2(level / self.smallest_level)
        below = math.floor(place)
        share = place - below
        return Moments(*map(float, self._at(below) ** (1 - share) * self._at(below + 1) ** share))

    def _at(self, place: int) -> Array:
        if place not in self._grid:
            draws = self.draws(self.smallest_level * 2 ** (place / _STEPS_PER_DOUBLING))
            count = draws.shape[1]
            # A single draw stands for a subspace, where the squared error is a chi-square.
            scatter = draws[0].var(ddof=1) if count > 1 else 2 * draws[0, 0]
            variance = scatter / count if count > 1 else 0.0
            self._grid[place] = np.maximum([*draws.mean(axis=1), scatter, variance], 0)
        return self._grid[place]

    def draws(self, level: float) -> Array:
        """Return the first three moments in each draw, as three rows."""
        noise = self._around.noise
        if self._metric is None:
            errors = weighted = self._surviving(noise, level)
        else:
            errors = self._last_errors = self._minimise(self._metric, level)
            weighted, noise = self._metric.times(errors), self._metric.noise
        return np.array([np.vecdot(errors, other).real for other in (errors, weighted, noise)])

    def _surviving(self, noise: Array, level: float) -> Array:
        """Return (P(x0 + level * noise) - x0) / level, for each row of noise."""
        signal, _, project, _ = self._around
        factor = self._dilation(level)
        return (factor * project((signal + level * noise) / factor) - signal) / level

    def _minimise(self, metric: Metric, level: float) -> Array:
        """Find h / tau by Nesterov's accelerated method, starting from the last level's answer."""
        root = math.sqrt(metric.condition)
        momentum = (root - 1) / (root + 1)
        ahead = errors = self._last_errors
        for _ in range(_MOST_STEPS):
            stepped = ahead + (metric.noise - metric.times(ahead)) / metric.largest
            previous, errors = errors, self._surviving(stepped, level)
            # What is left to go is at most the last step times the condition number.
            left = np.linalg.norm(errors - ahead) * metric.condition
            if left <= _PRECISION * np.linalg.norm(errors):
                break
            ahead = errors + momentum * (errors - previous)
        return errors


def _neighbourhood(within: Set, x0: Array, rng: Generator, effort: int = 1) -> Neighbourhood:
    known = within.neighbourhood(x0, rng) or low_rank_neighbourhood(within, x0, rng)
    return known or _plain_neighbourhood(within, x0, rng, effort)


def _plain_neighbourhood(within: Set, x0: Array, rng: Generator, effort: int) -> Neighbourhood:
    draws = effort * min(max(_PLAIN_ENTRIES // x0.size, _FEWEST_DRAWS), _MOST_DRAWS)
    parts = rng.standard_normal((draws, x0.view(float).size))
    parts /= math.sqrt(np.mean(parts**2))  # This makes the mean exact where nothing is cut off.
    return Neighbourhood(
        x0,
        parts.view(x0.dtype),
        lambda points: np.array([within.project(row) for row in points]),
        _PLAIN_RESOLUTION,
    )
