"""What a likelihood must and may provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from meanwidth.core.arrays import Array, inner, reciprocal
from meanwidth.core.caching import cached_property
from meanwidth.core.capabilities import forget_descriptions
from meanwidth.core.roots import first_descent_root, newton_root
from meanwidth.models.base import LINEAR, Model

# What a subclass loses by overriding the deviance, unless it provides them again itself.
_DESCRIPTIONS = (
    *("squared", "information", "curvature", "conjugate", "first_guess", "best_step"),
    *("offset", "fitted", "row_losses", "residual", "loss", "total_score"),
)


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """How the measurements y arise from z = A x. A subclass needs only the four abstract methods.

    Each of those works row by row, and knows nothing of weights or an intercept. The loss that a
    fit minimises is the weighted sum of the deviances, at the best intercept if there is one.

    Attributes:
        y: The measurements, as a flat array.
        weights: The weight of each row, or None for weights of 1.
        intercept: Whether a constant offset is fitted beside x.
        sigma: The noise level, if it is known. A row's deviance has a mean of about sigma^2.
        model: The symmetries of the mean. It is `PHASE` if the sign of z makes no difference.
        convex: Whether the deviance is convex in z, so that every local minimum is the least.
        squared: Whether the deviance is |y - model.measure(z)|^2. Only then can weights be folded
            into the rows of A.
    """

    y: Array
    weights: Array | None = None
    intercept: bool = False
    sigma: float | None = None

    model: ClassVar[Model] = LINEAR
    convex: ClassVar[bool] = False
    squared: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        forget_descriptions(cls, Likelihood, ("mean", "deviance", "score"), _DESCRIPTIONS)

    @abstractmethod
    def mean(self, z: Array) -> Array:
        """The expected value of each measurement."""

    @abstractmethod
    def deviance(self, z: Array) -> Array:
        """Twice each row's negative log-likelihood, less its least value."""

    @abstractmethod
    def score(self, z: Array) -> Array:
        """Minus half the derivative of each row's deviance with respect to z."""

    @abstractmethod
    def draw(self, z: Array, rng: np.random.Generator) -> Array:
        """Random measurements at z. They must not depend on y."""

    def information(self, z: Array) -> Array | None:
        """Each row's Fisher information, which brings Newton's method and the fast solvers.

        It is half the expected second derivative of the deviance, or None if that is not known.
        """
        return None

    def curvature(self, z: Array) -> Array | None:
        """Half the second derivative itself, if that differs from the information."""
        return None

    def conjugate(self, scores: Array) -> Array | None:
        """The z at which each row has this score, or NaN if there is none. It sharpens proofs."""
        return None

    def first_guess(self) -> Array:
        """A z that roughly fits y, at which the first Newton step is taken."""
        return np.zeros(self.y.size)

    def working_response(self, z: Array, offset: float, expected: float = 1) -> tuple[Array, Array]:
        """The y and the weights of the squared error that has the gradient of this loss at z.

        The weights mix the share `expected` of the information with the rest of the curvature.
        """
        z = z + offset
        weights = self.information(z)
        if weights is None:
            weights = np.ones(z.size)
        elif expected < 1 and (curvature := self.curvature(z)) is not None:
            weights = expected * weights + (1 - expected) * curvature
        return z + self.score(z) * reciprocal(weights), self.weighted(weights)

    @classmethod
    def check(cls, y: Array, sigma: float | None) -> None:
        """Raise ValueError or TypeError unless these are measurements of this kind."""
        if np.iscomplexobj(y):
            raise TypeError("y is complex, but this model and noise take real measurements")

    @classmethod
    def is_quadratic(cls) -> bool:
        """Whether the loss is weighted linear least squares, which centring and summaries need."""
        return cls.squared and cls.model.degree == 1

    @cached_property
    def has_newton_steps(self) -> bool:
        return self.convex and self.information(np.zeros(self.y.size)) is not None

    @cached_property
    def row_weights(self) -> Array:
        return np.ones(self.y.size) if self.weights is None else self.weights

    def weighted(self, values: Array) -> Array:
        """`values` times the weights. A row of weight 0 gives 0, even if its value is infinite."""
        if self.weights is None:
            return values
        values = values.copy()
        values[self._unused] = 0
        return self.weights * values

    @cached_property
    def _unused(self) -> Array:
        return np.flatnonzero(self.row_weights == 0)

    def reweighted(self, factors: Array) -> Self:
        """The same measurements with their weights multiplied. A factor of 0 leaves a row out."""
        return replace(self, weights=self.row_weights * factors)

    def centred(self, values: Array) -> Array:
        """`values`, one for each row, less the part that an intercept would absorb."""
        return values - np.average(values, weights=self.weights) if self.intercept else values

    def offset(self, z: Array, near: float | None = None) -> Any:
        """The intercept at which the loss is least, or 0 if none is fitted. `near` is a guess."""
        if not self.intercept:
            return 0.0
        if not self.has_newton_steps:
            return first_descent_root(lambda b: self.weighted(self.score(z + b)).sum().real)

        def derivatives(b: float) -> tuple[float, float]:
            curvature: Any = self.curvature(z + b)
            curvature = self.information(z + b) if curvature is None else curvature
            return -self.weighted(self.score(z + b)).sum(), self.weighted(curvature).sum()

        if near is None:
            near = np.average(self.first_guess() - z, weights=self.weights)
        return newton_root(derivatives, float(near), scale=float(np.abs(z).max()))

    def fitted(self, z: Array, offset: complex) -> Array:
        """The expected measurements with this intercept."""
        return self.mean(z + offset)

    def row_losses(self, z: Array, offset: complex) -> Array:
        """The weighted deviance of each row with this intercept."""
        return self.weighted(self.deviance(z + offset))

    def residual(self, z: Array) -> Array:
        return self.y - self.fitted(z, self.offset(z))

    def loss(self, z: Array) -> float:
        return float(self.row_losses(z, self.offset(z)).sum())

    @cached_property
    def null_loss(self) -> float:
        return self.loss(np.zeros_like(self.y))

    @cached_property
    def least_information(self) -> float:
        """The squared norm of `total_score` is about this times the loss, or more."""
        information = self.information(self.first_guess())
        information = np.ones(self.y.size) if information is None else information
        return float(self.weighted(information)[self.row_weights > 0].min())

    def total_score(self, z: Array) -> Array:
        """Minus half the gradient of `loss`."""
        return self.weighted(self.score(z + self.offset(z)))

    def best_step(self, z: Array, change: Array) -> float:
        """The t at a minimum of loss(z + t * change), downhill from t = 0."""
        # A first trial far beyond the size of z would find only rounding in the slope.
        unit = 1 / max(np.abs(change).max() / (1 + np.abs(z).max()), 1)
        line = unit * change
        return unit * first_descent_root(lambda t: inner(self.total_score(z + t * line), line))
