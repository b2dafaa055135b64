"""Counts, whose variance is sigma^2 times their mean."""

from typing import ClassVar

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.core.caching import cached_property
from meanwidth.models.base import LOGLINEAR, PHASE, Model
from meanwidth.models.likelihood import Likelihood

# Below this share of one count, the deviance goes on as a parabola, so that it is finite for every
# mean and holds a negative one back firmly.
_FLOOR = 1e-4
# A row is given at least the curvature that it would have with this share of its count as mean.
_LEAST_CURVATURE = 1e-3
# Counts are taken for dark-subtracted ones only if their sum is this share of their magnitudes.
_MOSTLY_POSITIVE = 0.05
# NumPy draws no Poisson variable of a larger mean, and a Gaussian one cannot be told from it.
_LARGEST_MEAN = 1e15


class _Counting(Likelihood):
    """What the likelihoods of counts share.

    Subtracting a dark frame leaves some counts below zero. Adding the same `dark` level to the
    counts and to their means gives them their right variance (Snyder, Hammoud and White, 1993).
    """

    @cached_property
    def dark(self) -> float:
        return max(-float(self.y.min()), 0.0)

    @cached_property
    def counts(self) -> Array:
        return self.y + self.dark if self.dark else self.y

    @cached_property
    def _log_counts(self) -> Array:
        return np.log(self.counts, out=np.zeros(self.y.size), where=self.counts > 0)

    @cached_property
    def unit(self) -> float:
        """About one count, in the units of y."""
        least = self.y.min(where=self.y > 0, initial=np.inf)
        return float(max(least, self.dark)) if np.isfinite(least) else self.dark or 1.0

    def _deviance(self, means: Array, log_means: Array) -> Array:
        excess = self.counts * (self._log_counts - log_means) + means - self.counts
        return 2 * np.maximum(excess, 0)

    def _typical_means(self) -> Array:
        """Means near the counts, but clear of zero."""
        return (self.counts + (np.average(self.counts, weights=self.weights) or self.unit)) / 2

    def draw(self, z: Array, rng: np.random.Generator) -> Array:
        gain, mean = 1.0 if self.sigma is None else self.sigma**2, np.maximum(self.mean(z), 0)
        if not gain:
            return mean
        counts = mean * np.where(self.row_weights, self.row_weights, 1) / gain
        drawn = rng.poisson(np.minimum(counts, _LARGEST_MEAN))
        drawn = np.where(counts < _LARGEST_MEAN, drawn, rng.normal(counts, np.sqrt(counts)))
        return drawn * gain / np.where(self.row_weights, self.row_weights, 1)

    @classmethod
    def check(cls, y: Array, sigma: float | None) -> None:
        super().check(y, sigma)
        if y.sum() < _MOSTLY_POSITIVE * np.abs(y).sum():
            raise ValueError(
                "Poisson noise needs counts, of which only a few may be slightly negative, but y "
                f"has a mean of {y.mean():.3g} and goes down to {y.min():.3g}"
            )


class Poisson(_Counting):
    """Counts with mean z."""

    convex: ClassVar[bool] = True

    @cached_property
    def _parabola(self) -> tuple[float, Array, Array]:
        """The floor, and each row's score and curvature just below it."""
        floor = _FLOOR * self.unit
        return floor, self.counts / floor - 1, np.maximum(self.counts, floor) / floor**2

    def _split(self, z: Array) -> tuple[Array, Array]:
        """The mean held above the floor, and how far below that it really is."""
        z = z + self.dark if self.dark else z
        means = np.maximum(z, _FLOOR * self.unit)
        return means, means - z

    def mean(self, z: Array) -> Array:
        return z

    def deviance(self, z: Array) -> Array:
        (means, below), (_, score, curvature) = self._split(z), self._parabola
        return self._deviance(means, np.log(means)) + below * (2 * score + curvature * below)

    def score(self, z: Array) -> Array:
        means, below = self._split(z)
        return self.counts / means - 1 + self._parabola[2] * below

    def information(self, z: Array) -> Array:
        means, below = self._split(z)
        return np.where(below > 0, self._parabola[2], 1 / means)

    def curvature(self, z: Array) -> Array:
        means, below = self._split(z)
        return np.where(below > 0, self._parabola[2], self.counts / means**2)

    def conjugate(self, scores: Array) -> Array:
        floor, score, curvature = self._parabola
        with np.errstate(all="ignore"):
            above = np.where(scores > -1, self.counts / (1 + scores), np.nan)
        return np.where(scores < score, above, floor - (scores - score) / curvature) - self.dark

    def first_guess(self) -> Array:
        return self._typical_means() - self.dark


class LogLinear(_Counting):
    """Counts with mean exp(z). A slightly negative count is read as 0."""

    model: ClassVar[Model] = LOGLINEAR
    convex: ClassVar[bool] = True

    def mean(self, z: Array) -> Array:
        return LOGLINEAR.measure(z)

    @cached_property
    def counts(self) -> Array:
        return np.maximum(self.y, 0)

    def deviance(self, z: Array) -> Array:
        return self._deviance(self.mean(z), z)

    def score(self, z: Array) -> Array:
        return self.counts - self.mean(z)

    def information(self, z: Array) -> Array:
        return np.maximum(self.mean(z), _LEAST_CURVATURE * self.counts)

    def conjugate(self, scores: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.log(self.counts - scores)

    def first_guess(self) -> Array:
        return np.log(self._typical_means())

    def offset(self, z: Array, near: float | None = None) -> float:
        if not self.intercept:
            return 0.0
        top = z.max(where=self.row_weights > 0, initial=-np.inf)
        total = self.weighted(self.counts).sum() or _FLOOR**4
        return float(np.log(total / self.weighted(self.mean(z - top)).sum()) - top)


class PoissonIntensities(_Counting):
    """Counts with mean |z|^2. The intercept is the background of a detector."""

    model: ClassVar[Model] = PHASE

    @cached_property
    def _of_means(self) -> Poisson:
        return Poisson(self.y, self.weights, self.intercept, self.sigma)

    def mean(self, z: Array) -> Array:
        return squared_modulus(z)

    def deviance(self, z: Array) -> Array:
        return self._of_means.deviance(self.mean(z))

    def score(self, z: Array) -> Array:
        return 2 * self._of_means.score(self.mean(z)) * z

    def offset(self, z: Array, near: float | None = None) -> float:
        return self._of_means.offset(self.mean(z)) if self.intercept else 0.0

    def fitted(self, z: Array, offset: complex) -> Array:
        return self.mean(z) + offset

    def row_losses(self, z: Array, offset: complex) -> Array:
        return self._of_means.row_losses(self.mean(z), offset)

    def total_score(self, z: Array) -> Array:
        return 2 * self._of_means.total_score(self.mean(z)) * z

    def working_response(self, z: Array, offset: float, expected: float = 1) -> tuple[Array, Array]:
        """The counts, each weighted by its variance, which is taken to be one count at least."""
        return self.y, self.weighted(1 / np.maximum(self.mean(z) + offset + self.dark, self.unit))
