"""y = A x + noise."""

from collections.abc import Callable

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.models.base import Model


class Linear(Model):
    name = "linear"
    degree = 1

    def measure(self, z: Array) -> Array:
        return z

    def downhill(self, z: Array, residual: Array) -> Array:
        return residual

    def best_step(
        self, z: Array, change: Array, residual: Array, centred: Callable[[Array], Array]
    ) -> float:
        curvature = squared_norm(change)
        return inner(change, residual) / curvature if curvature else 0.0

    def aligned(self, x: Array, reference: Array) -> Array:
        return x
