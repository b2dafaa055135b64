"""The quick search for a best subset: forward selection, swaps, and growing and shrinking."""

import math
from functools import lru_cache

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.subset.pooled import PooledSearch
from meanwidth.solvers.subset.scales import inverse_norms, loss_rounding
from meanwidth.solvers.subset.tableau import LEAST_REMAINDER

_LEAST_BATCH = 32
_MAX_ROUNDS = 100
# A column is firm if its best swap costs this many times the noise variance times log d.
_FIRM_MARGIN = 2.0
# Longer searches pay once the share of weak columns times their overlap with others exceeds this.
_ENTANGLED = 0.15
# With so few columns a longer search costs next to nothing.
_FEW_COLUMNS = 128
# A swap that costs less than this share of its drop is a tie.
_TIE = 1e-9
# A swap moves x a long way only if the dropped column fitted this share of |y|^2.
_SUBSTANTIAL = 1e-8
# A squared cosine this small is zero to the rounding of a Gram matrix.
_ORTHOGONAL = 1e-20
_NO_DRAWS = np.zeros(1, np.int64)


def exchange(problem: Problem, start: Point) -> Refined:
    """Search a pool of columns, admit those most correlated with the residual, and repeat."""
    assert hasattr(problem.within, "known_size")
    batch = max(problem.within.known_size, _LEAST_BATCH)
    search = PooledSearch(problem, start.x, 8 * batch)
    if problem.d <= 2 * batch:
        batch = problem.d
    trials = _excursions(search.s)
    point, scores = start, _scores(problem, start.downhill)
    converged = False
    for _ in range(_MAX_ROUNDS):
        search.admit(scores, batch)
        found = search.run(trials, _NO_DRAWS)
        rounding = loss_rounding(problem, point.loss)
        improved = found.loss < point.loss - rounding
        if found.loss <= point.loss + rounding:
            point = found
        converged = search.complete or not improved or point.loss <= problem.zero_loss
        if not converged:
            scores = _scores(problem, point.downhill)
            converged = _nothing_outside(problem, search, scores, point.loss)
        if converged or problem.budget.exhausted():
            break
    if not converged or (point.loss > problem.zero_loss and _beyond_gram(search, point, found)):
        return Refined(point, converged=False)
    decisive = _is_decisive(problem, search, point.loss)
    if not search.complete and search.places.size:
        spanned = _spanned(problem, search, point, scores)
        if spanned.any():
            search.admit(spanned.astype(float), min(batch, int(spanned.sum())))
            point = min(point, search.run(trials[:1], _NO_DRAWS), key=lambda point: point.loss)
    return Refined(point, converged=True, decisive=decisive, ambiguous=_has_tie(search))


@lru_cache(maxsize=256)
def _excursions(s: int) -> Array:
    """Trials that settle at s, and then overshoot it by 2, 6, 18, ... up to half as much again."""
    excesses = [0, 2]
    while 3 * excesses[-1] <= s // 2:
        excesses.append(3 * excesses[-1])
    return np.array([(0, 0, excess) for excess in excesses])


def _scores(problem: Problem, correlations: Array) -> Array:
    """What each column would gain, were it orthogonal to the support; negative if it cannot."""
    pulls = correlations * inverse_norms(problem.design)
    return pulls * np.abs(pulls) if problem.within.ordered else squared_modulus(pulls)


def _noise_gain(problem: Problem, search: PooledSearch, loss: float) -> float:
    """The noise variance times log d; the luckiest useless column gains about twice as much."""
    return loss / max(problem.n - search.places.size, 1) * math.log(problem.d)


def _nothing_outside(problem: Problem, search: PooledSearch, scores: Array, loss: float) -> bool:
    """Whether the columns outside the pool look like noise, far too weak to enter the support."""
    if search.places.size < search.s:
        return False
    scores[search.pool.indices] = 0
    strongest = scores.max()
    least_rise = search.state.rises[: search.places.size].min(initial=np.inf)
    return bool(strongest < min(2.5 * _noise_gain(problem, search, loss), least_rise / 4))


def _beyond_gram(search: PooledSearch, point: Point, found: Point) -> bool:
    """Whether columns too nearly dependent for a Gram matrix may hold a better fit."""
    state = search.state
    if state.nonnegative:  # such columns help only by cancelling
        return False
    if point is not found or search.inverse.trace().real > 1 / LEAST_REMAINDER:
        return True
    refused = np.abs(state.remainders) <= LEAST_REMAINDER
    if not refused.any():
        return False
    pulls = search.pool.columns[refused].conj() @ search.outside_span(point.residual)
    return bool(squared_modulus(pulls).max() > 1e-6 * _ORTHOGONAL * point.loss)


def _is_decisive(problem: Problem, search: PooledSearch, loss: float) -> bool:
    """Whether the columns that a swap could nearly replace are too few or too independent to matter."""
    state, size = search.state, search.places.size
    weak = np.count_nonzero(state.rises[:size] < _FIRM_MARGIN * _noise_gain(problem, search, loss))
    if not weak or search.s <= 1:
        return True
    sigma = problem.sigma
    unexplained = sigma is not None and loss > 2 * problem.n * sigma**2 + problem.exact_loss
    if unexplained or problem.certify or problem.d <= _FEW_COLUMNS:
        return False
    overlap = 1 - state.remainders[state.remainders > -np.inf].mean()
    return bool(weak / size * overlap < _ENTANGLED)


def _spanned(problem: Problem, search: PooledSearch, point: Point, scores: Array) -> Array:
    """Which columns outside the pool may lie in the span of the support, and so could tie."""
    size = point.loss
    if size <= problem.exact_loss:  # any other vector orthogonal to the support serves as well
        probe = np.sin(np.arange(problem.y.size) ** 2.0 + 1).astype(problem.dtype)
        size = squared_norm(probe)
        scores = _scores(problem, problem.adjoint(search.outside_span(probe)))
    spanned = np.abs(scores) <= _ORTHOGONAL * size
    spanned[search.pool.indices] = False
    return spanned & (inverse_norms(problem.design) > 0)


def _has_tie(search: PooledSearch) -> bool:
    state, size = search.state, search.places.size
    costs = squared_modulus(state.coefficients[:size]) / search.inverse.diagonal().real
    ties = (state.rises[:size] <= _TIE * costs) & (costs > _SUBSTANTIAL * state.null_loss)
    return bool(ties.any())
