"""The simplex."""

from dataclasses import dataclass

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.sets.base import BuiltIn, ConvexSet
from meanwidth.sets.shrinkage import project_on_simplex


@dataclass(frozen=True, eq=False, repr=False)
class Simplex(BuiltIn, ConvexSet):
    """{x : x >= 0, sum(x) = total}."""

    total: float = 1.0

    def __post_init__(self) -> None:
        self._store(total=validation.number("total", self.total))

    @property
    def ordered(self) -> bool:
        return True

    def project_flat(self, x: Array) -> Array:
        return project_on_simplex(x, self.total)

    def support_function(self, g: Array) -> float:
        return self.total * float(g.max())

    def degrees_of_freedom(self, x: Array) -> int:
        return max(int(np.count_nonzero(x)) - 1, 0)
