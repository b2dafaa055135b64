"""The thorough search for a best subset: random kicks, each followed by a local search."""

from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.subset.pooled import PooledSearch
from meanwidth.solvers.subset.scales import inverse_norms, loss_rounding
from meanwidth.solvers.subset.tableau import LEAST_REMAINDER

# All columns are pooled if there are no more than this.
_POOL = 512
_BATCH = 128
_KICKS_PER_ROUND = 40
# The search ends after this many kicks without a gain, for each column of the support.
_PATIENCE = 60
_MAX_DROPS = 12
# Entries of the tableau that the kicks may update; about a tenth of a second.
_WORK = 3e8


def kicks(problem: Problem, best: Point) -> Iterator[Array]:
    """Drop some columns at random, force others in, search, and keep the result if it is better.

    Between rounds of kicks the pool takes in the columns that would gain most from a swap, since
    among collinear columns the correlation with the residual misses them.
    """
    size = np.count_nonzero(best.x)
    search = PooledSearch(problem, best.x, max(_POOL, 4 * size))
    s, rng = search.s, problem.rng
    scores = np.abs(best.downhill) * inverse_norms(problem.design)
    search.admit(scores, problem.d if problem.d <= _POOL else max(_BATCH, size))
    point, work, idle = best, 0.0, 0
    most_drops = min(max(s // 2 + 1, 3), s, _MAX_DROPS)
    patience = min(_PATIENCE * s, s * problem.d // 4)
    while work < _WORK and idle < patience and point.loss > problem.zero_loss:
        if problem.budget.exhausted():
            break
        per_kick = 6 * (most_drops + 2) * (size + 2) * len(search.pool)
        count = int(np.clip(_WORK / 8 / per_kick, 2, min(_KICKS_PER_ROUND, patience + 2)))
        trials = rng.integers((1, 0, 0), (most_drops + 1, 3, most_drops // 2 + 2), (count, 3))
        trials[0] = 0
        found = search.run(trials, rng.integers(2**62, size=count * (most_drops + 2)))
        work += count * per_kick
        idle += count
        if found.loss < point.loss - loss_rounding(problem, point.loss):
            point, idle = found, 0
        if not search.complete:
            search.admit(_swap_gains(problem, search, found), _BATCH)
            work += problem.design.shape[0] * problem.d * (1 + size / 8)
    if point is not best:
        yield point.x


def _swap_gains(problem: Problem, search: PooledSearch, point: Point) -> Array:
    """For each column of A, the largest share of a dropped column's cost that it wins back."""
    design, scales = problem.design, inverse_norms(problem.design)
    correlations = point.downhill * scales
    size = search.places.size
    if not design.explicit or size * problem.d > 2**21 or not size:
        return np.abs(correlations)
    overlaps = design.adjoint(search.columns.T).T.conj() * scales
    weights = search.inverse @ overlaps
    remainders = 1 - np.einsum("ij,ij->j", overlaps.conj(), weights).real
    freed = 1 / search.inverse.diagonal().real[:, None]
    coefficients = search.state.coefficients[:size, None]
    pulls = correlations + weights.conj() * (coefficients * freed)
    if problem.within.ordered:
        pulls = np.maximum(pulls, 0)
    gains = squared_modulus(pulls)
    gains /= np.maximum(remainders + squared_modulus(weights) * freed, LEAST_REMAINDER)
    return (gains - squared_modulus(coefficients) * freed).max(axis=0)
