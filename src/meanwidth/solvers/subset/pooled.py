"""The tableau search, run on a pool of candidate columns that the caller grows."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import EPSILON, Array, largest, squared_modulus, squared_norm
from meanwidth.core.jit import kernel, square
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import ColumnPool, pool_capacity
from meanwidth.solvers.subset import tableau
from meanwidth.solvers.subset.scales import has_near_copies, inverse_norms
from meanwidth.solvers.subset.span import Span
from meanwidth.solvers.subset.tableau import LEAST_REMAINDER, NO_DRAWS

# A column must gain this share of the loss that counts as zero.
NEGLIGIBLE = 1e-4
_MAX_CORRECTIONS = 4
# Below this mean squared eigenvalue of the inverse Gram matrix, at most a digit is lost.
_BENIGN = 100
# Each pooled column of an operator costs a product; pursuit takes a few hundred in all.
_MAX_OPERATOR_SUPPORT = 100
# A move costs the size of the support times that of the pool; beyond this, pursuit is cheaper.
MAX_SUPPORT = 1000
_MAX_SWAP_ENTRIES = 2**20


def fits_pool(problem: Problem) -> bool:
    """Whether a pool can afford to hold a support of single columns, and some candidates."""
    count, design = problem.column_count, problem.design
    size = min(count.size + len(count.keep), problem.d)
    if size > MAX_SUPPORT or (size > _MAX_OPERATOR_SUPPORT and not _repays_products(problem)):
        return False
    return pool_capacity(design) >= min(problem.d, size + 1 + (0 if design.dense else 2 * size))


def _repays_products(problem: Problem) -> bool:
    """Whether columns are cheap, or else so alike that only swaps can tell them apart."""
    return problem.design.explicit or has_near_copies(problem)


class PoolFit(NamedTuple):
    """Least squares on a support, and what the tableau knows of its neighbours.

    Attributes:
        coefficients: Those of the selected columns, at unit norm.
        remainders: Each pooled column's squared norm outside the span; -inf on the support.
        rises: For each selected column, the least rise in the loss from a swap within the pool.
    """

    point: Point
    span: Span
    coefficients: Array
    remainders: Array
    rises: Array

    @property
    def costs(self) -> Array:
        """For each selected column, the rise in the loss from its drop."""
        return squared_modulus(self.coefficients) / self.span.inverse.diagonal().real


class PooledSearch:
    """A support, and a pool of at most about `most_columns` that may replace its members."""

    def __init__(self, problem: Problem, x: Array, most_columns: int) -> None:
        self._problem, self._count, keep = problem, problem.column_count, problem.column_count.keep
        self.s = min(self._count.size, problem.design.shape[0])
        self.pool = ColumnPool(problem.design)
        self._limit = min(self.pool.capacity, most_columns + len(keep))
        held = np.append(keep, np.setdiff1d(x.nonzero()[0], keep)) if keep else x.nonzero()[0]
        if held.size:
            self.pool.add(held)
        self.support = np.arange(held.size)

    @property
    def complete(self) -> bool:
        return len(self.pool) == self._problem.d

    def gains(self, correlations: Array) -> Array:
        """What each other column would gain, were it orthogonal to the support.

        The gain is negative if the column has the wrong sign, and minus infinity if it is pooled.
        """
        scores = correlations * inverse_norms(self._problem)
        gains = scores * np.abs(scores) if self._count.nonnegative else squared_modulus(scores)
        gains[self.pool.indices] = -np.inf
        return gains

    def admit(self, scores: Array, count: int) -> None:
        """Pool the `count` other columns of highest score. This overwrites `scores`."""
        pool = self.pool
        scores[pool.indices] = -np.inf
        count = min(count, scores.size - len(pool))
        if len(pool) + count > self._limit:
            staying = np.arange(len(pool)) < len(self._count.keep)
            staying[self.support] = True
            self.support = np.cumsum(staying)[self.support] - 1
            pool.keep(staying)
        pool.add(largest(scores, min(count, self._limit - len(pool))))

    def run(
        self, trials: Array, moves: int = 0, draws: Array = NO_DRAWS, enough: float = 0.0
    ) -> PoolFit:
        """Search the pool, as `tableau.search` describes, and fit the best support."""
        problem, pool, count = self._problem, self.pool, self._count
        support, coefficients, inverse, remainders, rises = tableau.search(
            pool.gram.astype(problem.dtype, copy=False),
            pool.correlate(problem.y),
            problem.null_loss,
            NEGLIGIBLE * problem.zero_loss,
            self.s,
            len(count.keep),
            count.nonnegative,
            self.support,
            trials,
            moves,
            draws,
            enough,
        )
        self.support = support
        span = Span(pool, support, inverse)
        point = span.point(problem, coefficients)
        # The normal equations square the condition number; true residuals undo the damage.
        for _ in range(_MAX_CORRECTIONS if squared_norm(inverse) > _BENIGN * support.size else 0):
            correction = span.solve(point.residual)
            coefficients += correction
            if count.nonnegative:
                np.maximum(coefficients, 0, out=coefficients)
            point = span.point(problem, coefficients)
            if squared_norm(correction) <= EPSILON * squared_norm(coefficients):
                break
        return PoolFit(point, span, coefficients, remainders, rises)

    @property
    def can_rank_swaps(self) -> bool:
        """Whether it is affordable to multiply all of A by the whole support."""
        entries = self.support.size * max(self._problem.design.shape)
        return entries <= _MAX_SWAP_ENTRIES and _repays_products(self._problem)

    def swap_gains(self, fit: PoolFit) -> Array:
        """For each column outside the pool, the most that the loss falls if it is swapped in.

        Where that is unaffordable, `gains` stand in for it.
        """
        design, scales = self._problem.design, inverse_norms(self._problem)
        if not (fit.rises.size and self.can_rank_swaps):
            return self.gains(fit.point.score)
        vectors = np.vstack([self.pool.columns[fit.span.places], fit.point.residual])
        products = np.multiply(design.adjoint(vectors.T).T.conj(), scales, order="C")
        arrays = (products, fit.span.inverse @ products[:-1], fit.span.inverse, fit.coefficients)
        gains = _swap_gains(*arrays, self._count.nonnegative)
        gains[self.pool.indices] = -np.inf
        return gains


@kernel
def _swap_gains(
    products: Array, weights: Array, inverse: Array, coefficients: Array, nonnegative: bool
) -> Array:
    """The swap formula of `tableau`, with Z in `weights`, and G_S above conj(c) in `products`."""
    d, size = products.shape[1], coefficients.size
    remainders, gains = np.ones(d), np.full(d, -np.inf)
    for i in range(size):
        for j in range(d):
            remainders[j] -= (products[i, j].conjugate() * weights[i, j]).real
    for i in range(size):
        freed = 1 / inverse[i, i].real
        shift, cost = coefficients[i].conjugate() * freed, square(coefficients[i]) * freed
        for j in range(d):
            score = products[size, j] + weights[i, j] * shift
            remainder = max(remainders[j] + square(weights[i, j]) * freed, LEAST_REMAINDER)
            gain = square(score) / remainder * ((score.real > 0) | (not nonnegative))
            gains[j] = max(gains[j], gain - cost)
    return gains
