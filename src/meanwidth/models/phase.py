"""y = |A x|^2 + noise."""

import math
from collections.abc import Callable

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.models.base import Model


class Phase(Model):
    name = "phase"
    degree = 2

    def measure(self, z: Array) -> Array:
        return squared_modulus(z)

    def downhill(self, z: Array, residual: Array) -> Array:
        return 2 * residual * z

    def best_step(
        self, z: Array, change: Array, residual: Array, centred: Callable[[Array], Array]
    ) -> float:
        """Along a line the residual is r - t u - t^2 v, so the loss is a quartic in t."""
        length = math.sqrt(squared_norm(change))
        if length == 0:
            return 0.0
        change = change / length
        u, v = centred(2 * (z.conj() * change).real), centred(squared_modulus(change))
        quartic = np.array([v @ v, 2 * u @ v, u @ u - 2 * residual @ v, -2 * residual @ u, 0.0])
        steps = np.append(np.roots(np.polyder(quartic)).real, 0.0)
        return float(steps[np.polyval(quartic, steps).argmin()]) / length

    def aligned(self, x: Array, reference: Array) -> Array:
        overlap = np.einsum("i,i", x.conj(), reference)
        return x * (overlap / abs(overlap)) if overlap else x
