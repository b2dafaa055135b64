"""Iterated local search: restarts from random changes, or kicks, to the best point so far.

The method is that of Lourenco, Martin and Stutzle (2003).
"""

import math
from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array, reciprocal, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.subset.pooled import PooledSearch, PoolFit
from meanwidth.solvers.subset.scales import balancing_scales

_DISTANCES = (0.5, 1.0, 2.0, 4.0) * 3
# All columns are pooled if there are no more than this. Otherwise they come in batches.
_POOL, _BATCH = 512, 128
_MAX_DROPS = 12
# After this many rounds without a gain, a new descent begins from this share of the best support.
_PATIENCE, _RETAINED = 2, 0.3
# The search ends once this many descents have led to the best point.
_AGREEING = 4
# Otherwise it ends after this many multiplications for each column of the support, or after the
# second number, which takes under a tenth of a second. Until its first gain it has the third share.
_WORK_PER_COLUMN, _WORK, _UNTIL_GAIN = 1.4e7, 1.5e8, 0.3
# The tableau does this much work in one round for each column, and at most the second number. The
# Python around it costs the third.
_ROUND_PER_COLUMN, _LONGEST_ROUND, _OVERHEAD = 3e5, 1e7, 5e5
# A move has the overhead of this many more pooled columns, and a kick costs the second many moves.
_MOVE_COLUMNS, _MOVES_PER_KICK = 64, 6


def perturbed(problem: Problem, best: Point) -> Iterator[Array]:
    """For any set, add Gaussian noise to x, in multiples of the size of its nonzero entries."""
    scales = balancing_scales(problem)
    x = best.x * reciprocal(scales)
    size = math.sqrt(squared_norm(x) / (np.count_nonzero(x) or 1))
    for distance in _DISTANCES if size else ():
        yield scales * problem.project(x + distance * size * problem.gaussian())


def kicks(problem: Problem, best: Point) -> Iterator[Array]:
    """Descend by rounds of kicks and tabu moves, and begin again from a part of the best support.

    A kick drops some columns at random and forces others in. Between rounds the pool takes in the
    columns that would gain most from a swap, since among collinear columns the correlation with the
    residual misses them.
    """
    size = int(np.count_nonzero(best.x))
    search, point, last_loss, agreeing, work = _begin(problem, best, size), best, best.loss, 0, 0.0
    allowed, in_vain = min(_WORK, _WORK_PER_COLUMN * search.s), 0
    while work < allowed * (_UNTIL_GAIN if point is best else 1) and agreeing < _AGREEING:
        if point.loss <= problem.zero_loss or problem.budget.exhausted():
            break
        effort = min(_ROUND_PER_COLUMN * size, _LONGEST_ROUND)
        fit = _round(problem, search, size, effort)
        loss, rounding = fit.point.loss, problem.loss_rounding(point.loss)
        work += effort + _OVERHEAD
        if not search.complete:  # A batch takes some passes over A, and more for a large support.
            work += problem.design.shape[0] * problem.d * (6 + size / 2)
        if loss < point.loss - rounding:
            point, agreeing = fit.point, 0
        in_vain, last_loss = 0 if loss < last_loss - rounding else in_vain + 1, loss
        if in_vain < _PATIENCE and not search.complete:
            search.admit(search.swap_gains(fit), _BATCH)
            continue
        agreeing, last_loss = agreeing + (loss < point.loss + rounding), np.inf
        part = point.x * (problem.rng.random(problem.d) < _RETAINED)
        if search.complete:  # No column can be barred, so random ones lead the descent elsewhere.
            strangers = problem.rng.integers(problem.d, size=size - np.count_nonzero(part))
            search.support = np.union1d(part[search.pool.indices].nonzero()[0], strangers)
        else:
            search = _begin(problem, problem.at(part), size, point.x == 0)
    if point is not best:
        yield point.x


def _round(problem: Problem, search: PooledSearch, size: int, effort: float) -> PoolFit:
    """Split the effort between kicks and moves, since each finds minima that the other misses."""
    rng, drops = problem.rng, min(max(search.s // 2 + 1, 3), search.s, _MAX_DROPS)
    moves = int(effort / (6 * (size + 2) * (len(search.pool) + _MOVE_COLUMNS)))
    shape = (moves // _MOVES_PER_KICK + 2, 3)
    trials = rng.integers((1, 0, 0), (drops + 1, 3, drops // 2 + 2), shape)
    trials[0] = 0
    return search.run(trials, moves, rng.integers(2**62, size=len(trials) * (drops + 2) + moves))


def _begin(problem: Problem, start: Point, size: int, allowed: Array | bool = True) -> PooledSearch:
    search = PooledSearch(problem, start.x, max(_POOL, 4 * size))
    batch = problem.d if problem.d <= _POOL else max(_BATCH, size)
    search.admit(search.gains(start.score * allowed), batch)
    return search
