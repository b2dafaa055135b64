"""A copy of a dense matrix at a quarter of its size, for searching but never for proving."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.designs.base import Design
from meanwidth.designs.row_kernels import product


class RoughCopy(Design):
    """A real matrix whose entries less `centre` are held in bfloat16, good to about 0.2%.

    Centring first keeps those digits for the part of each column that an intercept leaves. Columns
    may be in any units, so each entry needs an exponent of its own, which integers would lack.
    """

    def __init__(self, packed: Array, centre: Array) -> None:
        self._packed, self._centre, self.shape = packed, centre, packed.shape

    def forward(self, x: Array) -> Array:
        return _rough_product(self._packed, x) + (self._centre * x).sum()

    def adjoint(self, r: Array) -> Array:
        return _rough_product(self._packed.T, r) + self._centre * r.sum()


def _rough_product(packed: Array, vector: Array) -> Array:
    scale = np.abs(vector).max() or np.float64(1)
    return scale * product(packed, (vector / scale).astype(np.float32))
