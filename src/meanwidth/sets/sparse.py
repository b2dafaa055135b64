"""Sparse vectors."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array, largest
from meanwidth.sets.base import Count, real_dimension


@dataclass(frozen=True, eq=False, repr=False)
class Sparse(Count):
    """The signals with at most s nonzero entries, and x >= 0 if `nonnegative`.

    The entries whose indices are in `keep` are not counted. An s of None is chosen from the data.
    """

    s: int | None = None
    _: KW_ONLY
    nonnegative: bool = False
    keep: Any = ()

    size_field = "s"

    def __post_init__(self) -> None:
        super().__post_init__()
        keep = {validation.whole_number("each index in keep", j) for j in np.ravel(self.keep)}
        self._store(
            keep=tuple(sorted(keep)), nonnegative=validation.flag("nonnegative", self.nonnegative)
        )

    @property
    def ordered(self) -> bool:
        return self.nonnegative

    def check_dimension(self, d: int) -> None:
        if self.keep and self.keep[-1] >= d:
            raise ValueError(f"keep names entry {self.keep[-1]}, but the signal has only {d}")

    def project_flat(self, x: Array) -> Array:
        x = np.maximum(x, 0) if self.nonnegative else x
        magnitudes = np.abs(x)
        magnitudes[list(self.keep)] = np.inf
        chosen = largest(magnitudes, self.known_size + len(self.keep))
        projected = np.zeros_like(x)
        projected[chosen] = x[chosen]
        return projected

    def size_of(self, x: Array) -> int:
        return int(np.count_nonzero(x) - np.count_nonzero(x[list(self.keep)]))

    def largest_size(self, d: int) -> int:
        return d - len(self.keep)

    def degrees_of_freedom(self, x: Array) -> int:
        return real_dimension(x, np.count_nonzero(x))
