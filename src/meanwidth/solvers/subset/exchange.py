"""The quick search for a best subset: forward selection, swaps, and growing and shrinking."""

import numpy as np

from meanwidth.core.arrays import squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.subset.pooled import PooledSearch, PoolFit
from meanwidth.solvers.subset.scales import DEPENDENT, inverse_norms
from meanwidth.solvers.subset.span import ORTHOGONAL_GAIN
from meanwidth.solvers.subset.stopping import is_decisive, is_tied, noise_gain
from meanwidth.solvers.subset.tableau import LEAST_REMAINDER, excursions

# Fetching fewer columns than this, or than this share of all, saves less than a round costs.
_BATCH, _BATCH_SHARE = 32, 1 / 8
# Up to this many rows * d^2, all columns are pooled at once. That costs no more than a few rounds,
# and the search then misses fewer optima.
_CHEAP_GRAM = 2**21
_BATCHES_IN_POOL = 8
_MAX_ROUNDS = 100
# While a round gains this share of the loss, new columns pay better than excursions do.
_BRISK = 0.2
# Columns are coherent if more of them than this lies in the span of the support, beyond chance.
_COHERENT = 0.05
# No useless column gains this many times the noise gain.
_BEYOND_CHANCE = 2.5


def exchange(problem: Problem, start: Point) -> Refined:
    """Search a pool of columns, admit the most promising of the others, and repeat.

    Within the pool this is stepwise regression, by Efroymson (1960), with swaps. A column is
    promising if it is correlated with the residual. That misses near copies of selected columns, so
    coherent columns are later ranked by the gain of a swap.
    """
    batch = _batch_size(problem)
    search = PooledSearch(problem, start.x, _BATCHES_IN_POOL * batch)
    search.admit(search.gains(start.score), batch)
    point, by_swaps = start, False
    for rounds in range(_MAX_ROUNDS):
        before, rounding = point.loss, problem.loss_rounding(point.loss)
        brisk_loss = (1 - _BRISK) * before
        fit = search.run(excursions(search.s), enough=0.0 if search.complete else brisk_loss)
        if fit.point.loss <= before + rounding:
            point = fit.point
        size, remainders = fit.rises.size, fit.remainders[fit.remainders > -np.inf]
        full, overlap = size >= search.s, (1 - remainders).sum() / max(remainders.size, 1)
        coherent = overlap > size / max(problem.n, 1) + _COHERENT and full and search.can_rank_swaps
        stalled = rounds and point.loss >= before - rounding and (by_swaps or not coherent)
        if stalled or search.complete or point.loss <= problem.zero_loss:
            break
        gains = search.gains(point.score)
        # A better column would gain twice this, even if it were as near to the span as any pooled.
        needed = fit.rises.min(initial=np.inf) * remainders.min(initial=1) / 2
        like_noise = gains.max() < _BEYOND_CHANCE * noise_gain(problem, point.loss, size)
        if full and gains.max() < needed and like_noise:
            break
        by_swaps = coherent and (like_noise or point.loss >= brisk_loss)
        scores = search.swap_gains(fit) if by_swaps else gains
        if by_swaps and scores.max() <= rounding:
            break
        if problem.budget.exhausted():
            return Refined(point, converged=False)
        search.admit(scores, batch)
    else:
        return Refined(point, converged=False)
    if _beyond_gram(problem, search, fit, point):
        return Refined(point, converged=False)
    decisive = search.s <= 1 or is_decisive(problem, point.loss, size, fit.rises, overlap)
    tied = is_tied(problem, fit.rises, fit.costs) or _tied_outside(problem, search, fit)
    return Refined(point, converged=True, decisive=decisive, ambiguous=tied)


def _batch_size(problem: Problem) -> int:
    rows, d = problem.design.shape
    if rows * d * d <= _CHEAP_GRAM and d <= _BATCHES_IN_POOL * _BATCH // 2:
        return d
    return max(problem.column_count.size, min(_BATCH, int(_BATCH_SHARE * d) + 1))


def _beyond_gram(problem: Problem, search: PooledSearch, fit: PoolFit, best: Point) -> bool:
    """Whether columns too nearly dependent for a Gram matrix may hold a better fit."""
    # Such columns help only by cancelling, which nonnegative coefficients cannot do.
    if problem.column_count.nonnegative or best.loss <= problem.zero_loss:
        return False
    if fit.span.inverse.trace().real * LEAST_REMAINDER > 1:
        return True
    if not (refused := (-np.inf < fit.remainders) & (fit.remainders <= LEAST_REMAINDER)).any():
        return False
    scores = search.pool.correlate(fit.span.outside(best.residual))[refused]
    return best is not fit.point or squared_norm(scores) > DEPENDENT**2 * best.loss


def _tied_outside(problem: Problem, search: PooledSearch, fit: PoolFit) -> bool:
    """Whether a column outside the pool lies in the span of the support, and can replace one."""
    if search.complete or not fit.rises.size:
        return False
    size = fit.point.loss
    # Such a column is orthogonal to the residual. An exact fit has none, so a probe stands in.
    exact = size <= problem.exact_loss
    gains = search.gains(fit.span.probe(problem) if exact else fit.point.score)
    suspects = np.abs(gains) <= ORTHOGONAL_GAIN * (1 if exact else size)
    if not (suspects := suspects & (inverse_norms(problem) > 0)).any():
        return False
    search.admit(1.0 * suspects, _BATCH)
    fit = search.run(excursions(search.s)[:1])
    return is_tied(problem, fit.rises, fit.costs)
