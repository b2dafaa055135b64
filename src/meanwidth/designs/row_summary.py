"""All that least squares needs to know of many weighted rows, in a form that can be merged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array


@dataclass(frozen=True, eq=False)
class RowSummary:
    """The total weight W of rows z_i, their mean m, and R with R'R = sum w_i (z_i - m)'(z_i - m).

    R comes from QR factorisations, so it has the rows' condition number and not its square.
    Keeping the mean apart leaves a constant column exactly constant.
    """

    weight: float
    mean: Array
    factor: Array

    @classmethod
    def of(cls, rows: Array, weights: Array, *factors: Array) -> "RowSummary":
        """The summary of these rows, with the scatter R'R of each of `factors` added."""
        total, origin = float(weights.sum()), rows[weights.argmax()]
        deviations = rows - origin
        shift = (weights / (total or 1)) @ deviations
        deviations -= shift
        deviations *= np.sqrt(weights)[:, None]
        stacked = np.vstack([*factors, deviations]) if factors else deviations
        return cls(total, origin + shift, np.asarray(np.linalg.qr(stacked, mode="r")))

    @classmethod
    def merged(cls, parts: "Sequence[RowSummary]") -> "RowSummary":
        """The scatter of a union is that of its parts' means plus that within each part."""
        means, weights = np.array([p.mean for p in parts]), np.array([p.weight for p in parts])
        with np.errstate(invalid="ignore"):  # see `is_finite`
            return cls.of(means, weights, *(part.factor for part in parts))

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.mean).all() and np.isfinite(self.factor).all())

    def equivalent_rows(self) -> tuple[Array, Array]:
        """k rows of weight W / k that have this same summary, and those weights.

        The reflection that swaps the last axis with the constant direction turns R, padded with a
        zero row, into k rows of mean zero and the same scatter.
        """
        k = len(self.factor) + 1
        spread = np.vstack([self.factor, np.zeros_like(self.mean)])
        mirror = np.full(k, 1 / math.sqrt(k))
        mirror[-1] -= 1
        spread -= np.outer(mirror, 2 * (mirror @ spread) / (mirror @ mirror))
        return self.mean + spread * math.sqrt(k / self.weight), np.full(k, self.weight / k)
