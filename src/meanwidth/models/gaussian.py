"""Gaussian noise, whose deviance is the squared error."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from meanwidth.core.arrays import Array, inner, reciprocal, squared_modulus, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.models.base import PHASE, Model
from meanwidth.models.likelihood import Likelihood
from meanwidth.models.quartic import intensity_step


@dataclass(frozen=True, eq=False)
class SquaredError(Likelihood):
    """y = model.measure(z) + intercept + noise, where row i has variance sigma^2 / weight_i.

    Attributes:
        background: Once weights are folded into the rows, an intercept adds a multiple of this
            unit vector to y, and no longer a constant.
    """

    background: Array | None = None

    squared: ClassVar[bool] = True

    def mean(self, z: Array) -> Array:
        return self.model.measure(z)

    def deviance(self, z: Array) -> Array:
        return squared_modulus(self.y - self.mean(z))

    def draw(self, z: Array, rng: np.random.Generator) -> Array:
        mean = self.mean(z)
        parts = 2 if np.iscomplexobj(mean) else 1
        noise = rng.standard_normal(parts * mean.size).view(complex if parts == 2 else float)
        return mean + (self.sigma or 0.0) * np.sqrt(reciprocal(parts * self.row_weights)) * noise

    @classmethod
    def check(cls, y: Array, sigma: float | None) -> None:
        if cls.model.phaseless and np.iscomplexobj(y):
            raise TypeError("y is complex, but the phase model takes real intensities |Ax|^2")

    def folded(self, y: Array, sigma: float | None, *, background: bool) -> Self:
        """The unweighted likelihood of this y, for rows of A that have taken in the weights."""
        direction = np.sqrt(self._shares) if background else None
        return replace(self, y=y, weights=None, intercept=False, sigma=sigma, background=direction)

    @cached_property
    def _shares(self) -> Array:
        return self.row_weights / self.row_weights.sum()

    def weighted_mean(self, values: Array) -> Any:
        return np.einsum("i,i", values, self._shares).item()

    def centred(self, values: Array) -> Array:
        """`values` less the part that an intercept absorbs."""
        if self.background is not None:
            return values - (self.background @ values) * self.background
        return values - self.weighted_mean(values) if self.intercept else values

    def offset(self, z: Array, near: float | None = None) -> Any:
        return self.weighted_mean(self.y - self.mean(z)) if self.intercept else 0.0

    def fitted(self, z: Array, offset: complex) -> Array:
        return self.mean(z) + offset

    def row_losses(self, z: Array, offset: complex) -> Array:
        return self.weighted(squared_modulus(self.y - self.mean(z) - offset))

    def residual(self, z: Array) -> Array:
        return self.centred(self.y - self.mean(z))

    def loss(self, z: Array) -> float:
        residual = self.residual(z)
        return inner(residual, self.weighted(residual))


class Gaussian(SquaredError):
    """Linear measurements: weighted least squares."""

    convex: ClassVar[bool] = True

    def score(self, z: Array) -> Array:
        return self.y - z

    def total_score(self, z: Array) -> Array:
        return self.weighted(self.residual(z))

    def best_step(self, z: Array, change: Array) -> float:
        change = self.centred(change)
        curvature = inner(change, self.weighted(change))
        return inner(change, self.total_score(z)) / curvature if curvature else 0.0


class GaussianIntensities(SquaredError):
    """Intensities |z|^2. The intercept is the background of a detector."""

    model: ClassVar[Model] = PHASE

    def score(self, z: Array) -> Array:
        return 2 * (self.y - self.mean(z)) * z

    def total_score(self, z: Array) -> Array:
        return 2 * self.weighted(self.residual(z)) * z

    def best_step(self, z: Array, change: Array) -> float:
        length = math.sqrt(squared_norm(change)) or 1.0
        return intensity_step(*self.line_terms, z, change / length)[0] / length

    @cached_property
    def line_terms(self) -> tuple[Array, Array, Array]:
        """The y, powers and background with which `intensity_step` sees this loss."""
        roots, background = np.sqrt(self.row_weights), self.background
        if background is None:
            background = np.sqrt(self._shares) * self.intercept
        return roots * self.centred(self.y), roots, background
