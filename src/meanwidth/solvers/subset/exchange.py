"""The quick search for a best subset: forward selection, swaps, and growing and shrinking."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.core.jit import kernel, square
from meanwidth.models.problem import Point, Problem
from meanwidth.sets import Sparse
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.subset.effort import FIRM_MARGIN, TIE, is_decisive, loss_rounding, noise_gain
from meanwidth.solvers.subset.pooled import PooledSearch, PoolFit
from meanwidth.solvers.subset.scales import DEPENDENT, inverse_norms
from meanwidth.solvers.subset.tableau import LEAST_REMAINDER

_LEAST_BATCH = 32
_MAX_ROUNDS = 100
# A squared cosine this small is zero to the rounding of a Gram matrix.
_ORTHOGONAL = 1e-20
# While a round gains this share of the loss, new columns pay better than excursions do.
_BRISK = 0.2
# Columns are coherent if more of them than this lies in the span of the support, beyond chance.
_COHERENT = 0.05


def exchange(problem: Problem, start: Point) -> Refined:
    """Search a pool of columns, admit the most promising of the others, and repeat.

    Promise is correlation with the residual. Among coherent columns that misses near copies of
    selected ones, so there the last rounds admit by the gain of a swap.
    """
    assert isinstance(problem.within, Sparse)
    batch = max(problem.within.known_size, _LEAST_BATCH)
    search = PooledSearch(problem, start.x, 8 * batch)
    if problem.d <= 2 * batch:
        batch = problem.d
    trials = _excursions(search.s)
    point, outside = start, _outside(problem, search, start.downhill, start.loss)
    scores, converged, by_swaps = outside.gains, False, False
    for _ in range(_MAX_ROUNDS):
        search.admit(scores, batch)
        before, rounding = point.loss, loss_rounding(problem, point.loss)
        fit = search.run(trials, enough=0.0 if search.complete else (1 - _BRISK) * before)
        if fit.point.loss <= before + rounding:
            point = fit.point
        size, loss = fit.rises.size, point.loss
        chance = noise_gain(problem, loss, size)
        margins = _Margins(*_margins(*fit[2:], FIRM_MARGIN * chance, problem.null_loss))
        coherent = margins.overlap > size / max(problem.n, 1) + _COHERENT and search.can_rank_swaps
        stalled = loss >= before - rounding and (by_swaps or not coherent)
        converged = stalled or search.complete or loss <= problem.zero_loss
        if not converged:
            outside = _outside(problem, search, point.downhill, loss)
            scores = outside.gains
            feeble = outside.strongest < min(2.5 * chance, margins.least / 4)
            by_swaps = coherent and (feeble or loss > (1 - _BRISK) * before)
            if by_swaps:
                scores = search.swap_gains(fit)
                feeble = scores.max() <= rounding
            converged = feeble and size >= search.s
        if converged or problem.budget.exhausted():
            break
    if not converged or _beyond_gram(problem, search, fit, margins, point):
        return Refined(point, converged=False)
    decisive = search.s <= 1 or is_decisive(problem, point.loss, margins.weak, margins.overlap)
    tied = margins.tied or _tied_outside(problem, search, fit, outside)
    return Refined(point, converged=True, decisive=decisive, ambiguous=tied)


@lru_cache(maxsize=256)
def _excursions(s: int) -> Array:
    """Trials that settle at s, and then overshoot it by 2, 6, 18, ... up to half as much again."""
    excesses = [0, 2]
    while 3 * excesses[-1] <= s // 2:
        excesses.append(3 * excesses[-1])
    return np.array([(0, 0, excess) for excess in excesses])


class _Outside(NamedTuple):
    """The columns outside the pool.

    Attributes:
        gains: What each would gain were it orthogonal to the support; negative if it cannot enter.
        strongest: The largest gain.
        orthogonal: How many would gain nothing, zero columns aside.
    """

    gains: Array
    strongest: float
    orthogonal: int


def _outside(problem: Problem, search: PooledSearch, correlations: Array, size: float) -> _Outside:
    """From the correlations of all columns with a vector of squared norm `size`."""
    scales, ordered = inverse_norms(problem.design), problem.within.ordered
    return _Outside(*_gains(correlations, scales, search.pool.indices, ordered, size))


@kernel
def _gains(
    correlations: Array, scales: Array, pooled: Array, nonnegative: bool, size: float
) -> tuple[Array, float, int]:
    gains, strongest, orthogonal = np.empty(scales.size, np.float64), 0.0, 0
    for j in range(scales.size):
        gain = square(correlations[j] * scales[j])
        gains[j] = -gain if nonnegative & (correlations[j].real < 0) else gain
    for j in pooled:
        gains[j] = -np.inf
    for j in range(scales.size):
        strongest = max(strongest, gains[j])
        orthogonal += (abs(gains[j]) <= _ORTHOGONAL * size) & (scales[j] > 0)
    return gains, strongest, orthogonal


class _Margins(NamedTuple):
    """How firmly a support stands against the swaps within the pool.

    Attributes:
        least: The least rise in the loss.
        weak: The share of the support that is not firm.
        overlap: The mean share of the other columns that lies in the span of the support.
        tied: Whether a swap moves x a long way at no cost.
        singular: Whether the Gram matrix took some column for dependent on the support.
    """

    least: float
    weak: float
    overlap: float
    tied: bool
    singular: bool


@kernel
def _margins(
    coefficients: Array, inverse: Array, remainders: Array, rises: Array, firm: float, total: float
) -> tuple[float, float, float, bool, bool]:
    least, weak, overlap, tied, singular = np.inf, 0.0, 0.0, False, False
    for i in range(rises.size):
        cost = square(coefficients[i]) / inverse[i, i].real
        least = min(least, rises[i])
        weak += (rises[i] < firm) / rises.size
        tied |= rises[i] <= TIE * cost and cost > TIE * total
        singular |= inverse[i, i].real * LEAST_REMAINDER > 1
    for remainder in remainders:
        if remainder > -np.inf:
            overlap += (1 - remainder) / (remainders.size - rises.size)
            singular |= remainder <= LEAST_REMAINDER
    return least, weak, overlap, tied, singular


def _beyond_gram(
    problem: Problem, search: PooledSearch, fit: PoolFit, margins: _Margins, best: Point
) -> bool:
    """Whether columns too nearly dependent for a Gram matrix may hold a better fit."""
    # Such columns help only by cancelling, which nonnegative coefficients cannot do.
    if not margins.singular or problem.within.ordered or best.loss <= problem.zero_loss:
        return False
    if best is not fit.point or fit.inverse.trace().real * LEAST_REMAINDER > 1:
        return True
    refused = search.pool.columns[np.abs(fit.remainders) <= LEAST_REMAINDER]
    pulls = refused.conj() @ fit.outside_span(best.residual)
    return squared_norm(pulls) > DEPENDENT**2 * best.loss


def _tied_outside(problem: Problem, search: PooledSearch, fit: PoolFit, outside: _Outside) -> bool:
    """Whether a column outside the pool lies in the span of the support, and can replace one."""
    if search.complete or not fit.rises.size:
        return False
    size = fit.point.loss
    if size <= problem.exact_loss:  # any other vector orthogonal to the support serves as well
        probe = np.sin(np.arange(1.0, problem.y.size + 1) ** 2).astype(problem.dtype)
        size = squared_norm(probe)
        outside = _outside(problem, search, problem.adjoint(fit.outside_span(probe)), size)
    if not outside.orthogonal:
        return False
    suspects = (np.abs(outside.gains) <= _ORTHOGONAL * size) * inverse_norms(problem.design) > 0
    search.admit(suspects.astype(float), _LEAST_BATCH)
    return _Margins(*_margins(*search.run(_excursions(0)[:1])[2:], 0.0, problem.null_loss)).tied
