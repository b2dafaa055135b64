"""Yes/no outcomes."""

from typing import ClassVar

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.caching import cached_property
from meanwidth.core.roots import newton_root
from meanwidth.models.base import LOGISTIC, Model, bounded_exp
from meanwidth.models.likelihood import Likelihood

# A row that is predicted very wrongly has almost no curvature. It is given this share of its
# score, so that its working response stays moderate.
_LEAST_CURVATURE = 1e-3


class Logistic(Likelihood):
    """y is 1 with probability 1 / (1 + exp(-z)), and otherwise 0."""

    model: ClassVar[Model] = LOGISTIC
    convex: ClassVar[bool] = True

    @cached_property
    def _signs(self) -> Array:
        return 2 * self.y - 1

    def mean(self, z: Array) -> Array:
        return LOGISTIC.measure(z)

    def deviance(self, z: Array) -> Array:
        margins = self._signs * z
        return 2 * (np.log1p(bounded_exp(-np.abs(margins))) - np.minimum(margins, 0))

    def score(self, z: Array) -> Array:
        return self._signs / (1 + bounded_exp(self._signs * z))

    def draw(self, z: Array, rng: np.random.Generator) -> Array:
        return (rng.random(z.size) < self.mean(z)).astype(float)

    def information(self, z: Array) -> Array:
        wrong = LOGISTIC.measure(-self._signs * z)
        return wrong * np.maximum(1 - wrong, _LEAST_CURVATURE)

    def offset(self, z: Array, near: float | None = None) -> float:
        """At the best intercept, the two classes have equal sums of the chance of being wrong.

        The logarithm of their ratio is nearly linear in it, even if the classes are separable.
        """
        if not self.intercept or not self._class_weights.any(axis=1).all():
            return super().offset(z, near)

        def log_ratio(b: float) -> tuple[float, float]:
            odds = bounded_exp(self._signs * (z + b))
            wrong = 1 / (1 + odds)
            sums, slopes = np.einsum("ij,kj", (wrong, odds * wrong * wrong), self._class_weights)
            return np.log(sums[0]) - np.log(sums[1]), np.sum(slopes / sums)

        start = -np.average(z, weights=self.weights) if near is None else near
        return newton_root(log_ratio, float(start), scale=float(np.abs(z).max()) + 1)

    @cached_property
    def _class_weights(self) -> Array:
        return self.row_weights * np.array([1 - self.y, self.y])

    def conjugate(self, scores: Array) -> Array:
        wrong = self._signs * scores
        with np.errstate(all="ignore"):
            return self._signs * (np.log1p(-wrong) - np.log(wrong))

    @classmethod
    def check(cls, y: Array, sigma: float | None) -> None:
        if sigma is not None:
            raise ValueError("sigma has no meaning in the logistic model, whose noise is fixed")
        if not np.array_equal(classes := np.unique(y), [0, 1]):
            raise ValueError(
                f"the logistic model needs two classes, 0 and 1, but y has {classes.size}: "
                f"{np.array2string(classes, threshold=6)}"
            )
