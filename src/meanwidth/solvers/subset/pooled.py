"""The tableau search, run on a pool of candidate columns that the caller grows."""

import numpy as np

from meanwidth.core.arrays import EPSILON, Array, largest, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.sets import Sparse
from meanwidth.solvers.column_pool import ColumnPool, pool_capacity
from meanwidth.solvers.subset import tableau

# A column must gain this share of the loss that counts as zero.
_NEGLIGIBLE = 1e-4
_MAX_CORRECTIONS = 4
# Each pooled column of an operator costs a product; pursuit takes a few hundred in all.
_MAX_OPERATOR_SUPPORT = 100
# A move costs the size of the support times that of the pool; beyond this, pursuit is cheaper.
_MAX_SUPPORT = 1000


def fits_pool(problem: Problem) -> bool:
    """Whether the set is `Sparse`, and a pool affordably holds a support and candidates."""
    if not isinstance(within := problem.within, Sparse):
        return False
    design = problem.design
    size = min(within.known_size + len(within.keep), problem.d)
    if size > (_MAX_SUPPORT if design.explicit else _MAX_OPERATOR_SUPPORT):
        return False
    return pool_capacity(design) >= min(problem.d, size + 1 + (0 if design.dense else 2 * size))


class PooledSearch:
    """A support, and the candidate columns that may replace its members.

    Attributes:
        places: The positions of the support in the pool.
        state: The tableau that the last `run` left.
    """

    state: tableau.Tableau

    def __init__(self, problem: Problem, x: Array, most_columns: int) -> None:
        assert isinstance(problem.within, Sparse)
        self._problem, self._within = problem, problem.within
        self._kept = np.array(self._within.keep, np.intp)
        self.s = min(self._within.known_size, problem.d - self._kept.size, problem.design.shape[0])
        self._most_columns = most_columns + self._kept.size
        self._restart(x.nonzero()[0])

    def _restart(self, support: Array) -> None:
        """Empty the pool; the kept columns and this support will enter it first."""
        kept = self._kept
        self.pool = ColumnPool(self._problem.design)
        self._waiting = np.append(kept, np.setdiff1d(support, kept)) if kept.size else support
        self.places = np.arange(self._waiting.size)

    @property
    def complete(self) -> bool:
        return len(self.pool) == self._problem.d

    def admit(self, scores: Array, count: int) -> None:
        """Pool the `count` other columns of highest score. This overwrites `scores`."""
        limit = min(self.pool.capacity, self._most_columns)
        scores[self.pool.indices] = -np.inf
        count = min(count, scores.size - len(self.pool))
        if len(self.pool) and len(self.pool) + count > limit:
            self._restart(self.pool.indices[self.places])
        scores[self._waiting] = -np.inf
        count = min(count, limit - len(self.pool) - self._waiting.size)
        self.pool.add(np.concatenate([self._waiting, largest(scores, count)]))
        self._waiting = self._waiting[:0]

    def run(self, trials: Array, draws: Array) -> Point:
        """Search the pool, as `tableau.search` describes, and fit the best support."""
        problem, pool = self._problem, self.pool
        targets = pool.correlate(problem.y)
        counted = np.ones(len(pool), bool)
        counted[: self._kept.size] = False
        room = self.s + self._kept.size + int(trials[:, 1:].max()) + 1
        room = max(room, self.places.size)
        gram = pool.gram if pool.gram.dtype == targets.dtype else pool.gram.astype(complex)
        self.state = state = tableau.Tableau(
            gram,
            targets,
            counted,
            problem.null_loss,
            _NEGLIGIBLE * problem.zero_loss,
            self._within.nonnegative,
            support=np.empty(room, np.intp),
            coefficients=np.empty(room, targets.dtype),
            rows=np.empty((room, len(pool)), targets.dtype),
            correlations=np.empty_like(targets),
            remainders=np.empty(len(pool)),
            rises=np.empty(room),
            size=np.empty(1, np.intp),
            loss=np.empty(1),
        )
        best = np.empty(room, np.intp)
        best[: self.places.size] = self.places
        tableau.search(state, self.s, best, self.places.size, trials, draws)
        self.places = state.support[: state.size[0]]
        self.inverse = state.rows[: self.places.size].take(self.places, axis=1)
        self.columns = pool.columns.take(self.places, axis=0)
        return self._fit()

    def _fit(self) -> Point:
        """Least squares on the support, corrected by true residuals until it is as good as QR."""
        problem, columns = self._problem, self.columns
        coefficients = self.state.coefficients[: self.places.size]
        z = coefficients @ columns
        # Each correction shrinks the error by about EPSILON times this condition number.
        condition = self.inverse.trace().real / max(self.places.size, 1)
        for _ in range(_MAX_CORRECTIONS if condition > 4 else 0):
            correction = self.inverse @ (columns.conj() @ (problem.y - z))
            coefficients = coefficients + correction
            z = coefficients @ columns
            if squared_norm(correction) <= EPSILON * squared_norm(coefficients):
                break
        if self._within.nonnegative and (coefficients < 0).any():
            coefficients = np.maximum(coefficients, 0)
            z = coefficients @ columns
        x = problem.zeros()
        x[self.pool.indices[self.places]] = coefficients / self.pool.norms[self.places]
        return Point(problem, x, z, problem.y - z)

    def outside_span(self, vector: Array) -> Array:
        """The part of a vector that the columns of the support cannot fit."""
        for _ in range(2):
            vector = vector - (self.inverse @ (self.columns.conj() @ vector)) @ self.columns
        return vector
