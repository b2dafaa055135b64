"""The l1 ball."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array, reciprocal
from meanwidth.sets.base import Ball, real_dimension
from meanwidth.sets.shrinkage import shrink_magnitudes


@dataclass(frozen=True, eq=False, repr=False)
class L1Ball(Ball):
    """{x : sum_j weights_j |x_j| <= radius}, and x >= 0 if `nonnegative`.

    An entry of weight zero is free of the bound. A radius of None is chosen from the data.
    """

    radius: float | None = None
    _: KW_ONLY
    weights: Any = None
    nonnegative: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(nonnegative=validation.flag("nonnegative", self.nonnegative))
        if self.weights is not None:
            weights = validation.finite_array("weights", self.weights, real=True).ravel()
            if weights.min() < 0:
                raise ValueError(f"weights must be nonnegative, but one is {weights.min()}")
            self._store(weights=weights)

    @property
    def ordered(self) -> bool:
        return self.nonnegative

    def check_dimension(self, d: int) -> None:
        if self.weights is not None:
            self._require_entries("weights", self.weights.size, d)

    def _magnitudes(self, x: Array) -> Array:
        return np.maximum(x, 0) if self.nonnegative else np.abs(x)

    def project_flat(self, x: Array) -> Array:
        magnitudes = self._magnitudes(x)
        if self.weights is None:
            shrunk = shrink_magnitudes(magnitudes, self.known_size)
        else:
            shrunk, bound = magnitudes.copy(), self.weights > 0
            shrunk[bound] = shrink_magnitudes(shrunk[bound], self.known_size, self.weights[bound])
        if self.nonnegative:
            return shrunk
        if x.dtype.kind == "c":
            return x * np.divide(shrunk, magnitudes, out=np.zeros(x.size), where=shrunk > 0)
        return np.copysign(shrunk, x, out=shrunk)

    def size_of(self, x: Array) -> float:
        return float(np.abs(x).sum() if self.weights is None else np.abs(x) @ self.weights)

    def dual_norm(self, g: Array) -> float:
        magnitudes = self._magnitudes(g)
        if self.weights is not None:
            magnitudes *= reciprocal(self.weights)
        return float(magnitudes.max())

    def unbounded_part(self, g: Array) -> Array | None:
        outward = np.maximum(g, 0) if self.nonnegative else g
        if self.radius == math.inf:
            return outward
        if self.weights is None or self.weights.all():
            return None
        return np.where(self.weights == 0, outward, 0)

    def structure_dimension(self, x: Array) -> int:
        return real_dimension(x, np.count_nonzero(x))

    def degrees_of_freedom(self, x: Array) -> int:
        return self.structure_dimension(x) if self.nonnegative else super().degrees_of_freedom(x)
