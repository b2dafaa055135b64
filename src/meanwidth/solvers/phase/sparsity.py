"""The spike-and-slab prior that a set suggests."""

import math
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem
from meanwidth.sets import GroupBall, GroupSparse, L1Ball, Simplex, Sparse

SPARSE_SETS = (Sparse, GroupSparse, L1Ball, GroupBall, Simplex)

# s Gaussian entries have an l1 norm of sqrt(2 s / pi) times their Euclidean norm.
_ENTRIES_PER_SQUARED_RATIO = math.pi / 2
_KEPT_LOG_ODDS = 20.0
# The share of nonzeros stays below this, so that its odds are finite.
_DENSEST = 0.9


@dataclass(frozen=True)
class Sparsity:
    """The expected number of nonzero entries, the log odds of each, and the groups, if any."""

    entries: float
    log_odds: Array
    group_of: Array | None

    @classmethod
    def of(cls, problem: Problem, norm: float) -> "Sparsity":
        """For one of `SPARSE_SETS`, and a signal of about this Euclidean norm."""
        within, d = problem.within, problem.d
        kept, parts, group_of = np.zeros(d, bool), d, None
        if isinstance(within, GroupSparse | GroupBall):
            parts, group_of = within.group_sizes.size, within.group_of
        if isinstance(within, Sparse | GroupSparse):
            count = within.known_size
            kept[list(getattr(within, "keep", ()))] = True
        else:
            assert isinstance(within, L1Ball | GroupBall | Simplex)
            radius = within.total if isinstance(within, Simplex) else within.known_size
            if isinstance(within, L1Ball) and within.weights is not None:
                kept = within.weights == 0
                radius /= within.weights[~kept].mean() if within.weights.any() else 1
            # Beyond a part for every two measurements, a prior has nothing more to give.
            ratio = min(radius / norm, math.sqrt(problem.n))
            count = min(_ENTRIES_PER_SQUARED_RATIO * ratio**2, problem.n / 2 * parts / d)
        share = min(max(count, 1) / parts, _DENSEST)
        log_odds = np.where(kept, _KEPT_LOG_ODDS, math.log(share / (1 - share)))
        return cls(max(share * d + int(kept.sum()), 1), log_odds.astype(np.float32), group_of)

    def pooled(self, values: Array) -> Array:
        """Each entry of each row replaced by the sum over its group."""
        if self.group_of is None:
            return values
        sums = [np.bincount(self.group_of, row)[self.group_of] for row in values]
        return np.array(sums, np.float32)
