"""The thorough search for a best subset: random kicks, each followed by a local search."""

from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.subset.effort import loss_rounding
from meanwidth.solvers.subset.pooled import PooledSearch, PoolFit
from meanwidth.solvers.subset.scales import inverse_norms

# All columns are pooled if there are no more than this.
_POOL = 512
_BATCH = 128
_KICKS_PER_ROUND = 40
# For each column of the support, the kicks without a gain that end the search: before the first
# gain, and after it.
_FIRST_PATIENCE, _PATIENCE = 20, 150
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
    patience = max(s * min(_FIRST_PATIENCE, problem.d // 4), _KICKS_PER_ROUND)
    while work < _WORK and idle < patience and point.loss > problem.zero_loss:
        if problem.budget.exhausted():
            break
        per_kick = 6 * (most_drops + 2) * (size + 2) * len(search.pool)
        count = int(np.clip(_WORK / 8 / per_kick, 2, _KICKS_PER_ROUND))
        trials = rng.integers((1, 0, 0), (most_drops + 1, 3, most_drops // 2 + 2), (count, 3))
        trials[0] = 0
        fit = search.run(trials, rng.integers(2**62, size=count * (most_drops + 2)))
        work += count * per_kick
        idle += count
        if fit.point.loss < point.loss - loss_rounding(problem, point.loss):
            point, idle, patience = fit.point, 0, max(s * min(_PATIENCE, problem.d // 2), patience)
        if not search.complete:
            search.admit(_promise(problem, search, fit), _BATCH)
            work += problem.design.shape[0] * problem.d * (1 + size / 8)
    if point is not best:
        yield point.x


def _promise(problem: Problem, search: PooledSearch, fit: PoolFit) -> Array:
    if fit.rises.size and search.can_rank_swaps:
        return search.swap_gains(fit)
    return np.abs(fit.point.downhill) * inverse_norms(problem.design)
