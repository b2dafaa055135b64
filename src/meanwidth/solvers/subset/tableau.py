"""Local search over supports, by the sweep operator on the Gram matrix G of unit columns.

For a support S keep H = inv(G_SS), Z = H G_S, the coefficients b, and for every other column its
correlation c with the residual and the squared norm n that remains of it outside the span of S.
Adding j then gains |c_j|^2 / n_j, dropping i costs |b_i|^2 / H_ii, and after that drop j gains

    |c_j + conj(Z_ij) b_i / H_ii|^2 / (n_j + |Z_ij|^2 / H_ii).

Adding and dropping are rank-one updates. Goodnight (1979) describes the sweep operator.
"""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel, square, subtract

# A Gram matrix cannot tell a column with a smaller remainder from a dependent one.
LEAST_REMAINDER = 1e-10
# Below this share of |y|^2, a difference between two updated losses may be rounding.
_RESOLUTION = 1e-13
# A swap must gain this share of the cost of its drop, so that rounding cannot make a cycle.
_LEAST_SWAP_GAIN = 1e-8
# A random column is forced in only with this remainder, which keeps the updates accurate.
_LEAST_FORCED_REMAINDER = 1e-6
# A search settles in a few moves for each column; this many mean that rounding has made a cycle.
_MOVES_PER_COLUMN = 20
# In a walk, a column that has left stays out for up to this many moves, and one that has entered
# stays in for fewer than the second number.
_OUT, _IN = 20, 3
# Updates drift, so a walk rebuilds its tableau after this many moves.
_MOVES_PER_LOAD = 64
# Swaps are screened in vectorised runs of this many columns, most of which hold no good one.
_RUN = 64
NO_DRAWS = np.zeros(0, np.int64)


class _Tableau(NamedTuple):
    """The problem and the state of a search. Arrays over the support have spare room at the end.

    Attributes:
        rows: Z, except that its columns S, which would be the identity, hold H.
        remainders: n, and minus infinity on the support.
        rises: For each place in the support, the least rise in the loss from a swap.
        barred: For each column, the moves for which it may neither enter nor leave by a swap.
        size: The size of the support, in an array so that kernels can change it.
        loss: The loss, likewise.
    """

    gram: Array
    targets: Array
    null_loss: float
    negligible: float
    kept: int
    nonnegative: bool
    support: Array
    coefficients: Array
    rows: Array
    correlations: Array
    remainders: Array
    rises: Array
    barred: Array
    size: Array
    loss: Array


def excursions(s: int) -> Array:
    """Trials that settle at s, and then overshoot it by 2, 6, 18, ... up to half as much again."""
    excesses = [0, 2]
    while 3 * excesses[-1] <= s // 2:
        excesses.append(3 * excesses[-1])
    return np.array([(0, 0, excess) for excess in excesses])


@kernel
def search(
    gram: Array,
    targets: Array,
    null_loss: float,
    negligible: float,
    s: int,
    kept: int,
    nonnegative: bool,
    start: Array,
    trials: Array,
    moves: int,
    draws: Array,
    enough: float,
) -> tuple[Array, Array, Array, Array, Array]:
    """The best support that the search reaches from `start`, with its b, H, n and swap rises.

    A trial (drops, additions, excess) drops and adds that many random columns, grows greedily to
    s + excess, shrinks to s, and swaps while that gains. Then comes a walk by tabu search, after
    Glover (1989): each move is the best swap even if that loses, and is not undone for a while.

    Args:
        gram, targets, null_loss: G, <column, y> and |y|^2.
        negligible: A change in the loss that is not worth a column.
        s, kept, nonnegative: The set. The first `kept` columns do not count towards s.
        draws: Random whole numbers, one for each drop, addition and move.
        enough: The search ends once the loss is this low.
    """
    width, room = targets.size, max(s + kept, start.size) + 1
    for trial in range(len(trials)):
        room = max(room, s + kept + trials[trial, 1] + trials[trial, 2] + 1)
    t = _Tableau(
        gram,
        targets,
        null_loss,
        negligible,
        kept,
        nonnegative,
        np.empty(room, start.dtype),
        np.empty(room, targets.dtype),
        np.empty((room, width), targets.dtype),
        np.empty(width, targets.dtype),
        np.empty(width, np.float64),
        np.empty(room, np.float64),
        np.zeros(width, start.dtype),
        np.empty(1, start.dtype),
        np.empty(1, np.float64),
    )
    best, size = np.empty(room, start.dtype), start.size
    resolution = _RESOLUTION * null_loss
    _load(t, start, size)
    least, drawn, steps = np.inf, 0, len(trials) + moves
    for step in range(steps):
        walks = step >= len(trials)
        if walks:
            _walk(t, draws[step - steps])
        else:
            drawn += _try(t, s, trials[step], draws[drawn:])
        if step and (t.loss[0] < least - resolution or step % _MOVES_PER_LOAD == 0):
            _load(t, t.support, t.size[0])  # A record is measured afresh too.
            _settle(t, s, not walks)
        if not step or t.loss[0] < least - resolution:
            least, size = t.loss[0], t.size[0]
            for i in range(size):
                best[i] = t.support[i]
        elif ((not walks) | (step == steps - 1)) and not abs(t.loss[0] - least) <= resolution:
            _load(t, best, size)
        if least <= max(enough, resolution):
            break
    for j in range(width):
        t.barred[j] = 0
    _best_swap(t, np.inf)
    size = t.size[0]
    inverse = np.empty((size, size), targets.dtype)
    for i in range(size):
        for other in range(size):
            inverse[i, other] = t.rows[i, t.support[other]]
    return t.support[:size], t.coefficients[:size], inverse, t.remainders, t.rises[:size]


@kernel
def _load(t: _Tableau, support: Array, size: int) -> None:
    t.size[0], t.loss[0] = 0, t.null_loss
    for j in range(t.targets.size):
        t.correlations[j], t.remainders[j] = t.targets[j], t.gram[j, j].real
    for i in range(size):
        if t.remainders[support[i]] > LEAST_REMAINDER:
            _add(t, support[i])


@kernel
def _settle(t: _Tableau, s: int, swapping: bool) -> None:
    """Drop what must go, add greedily while there is room, and then swap while that gains."""
    moves = _MOVES_PER_COLUMN * t.support.size
    for move in range(moves + t.support.size):
        count, weakest, forced, least_cost = 0, -1, -1, np.inf
        for i in range(t.size[0]):
            cost = square(t.coefficients[i]) / t.rows[i, t.support[i]].real
            if cost < t.negligible / 2 or (t.nonnegative and t.coefficients[i].real < 0):
                forced = i
            if t.support[i] >= t.kept:
                count += 1
                if not cost >= least_cost:
                    weakest, least_cost = i, cost
        leaving, entering = weakest if forced < 0 and count > s else forced, -1
        if leaving < 0 and move < moves:
            gain = t.negligible
            for j in range(t.targets.size if count < s else t.kept):
                score, remainder = t.correlations[j], t.remainders[j]
                gains = (square(score) > gain * remainder) & (remainder > LEAST_REMAINDER)
                if gains and (score.real > 0 or not t.nonnegative):
                    entering, gain = j, square(score) / remainder
            if entering < 0 and swapping:
                leaving, entering = _best_swap(t, -t.negligible)
        if leaving < 0 and entering < 0:
            return
        if leaving >= 0:
            _drop(t, leaving)
        if entering >= 0:
            _add(t, entering)


@kernel
def _try(t: _Tableau, s: int, trial: Array, draws: Array) -> int:
    """Make one trial, and return how many draws it took."""
    drops, additions, excess = trial[0], trial[1], trial[2]
    for k in range(drops + additions):
        if k >= drops:
            if t.remainders[draws[k] % t.targets.size] > _LEAST_FORCED_REMAINDER:
                _add(t, draws[k] % t.targets.size)
        elif t.size[0]:
            _drop(t, draws[k] % t.size[0])
    for count in range(s + excess, s - 1, -max(excess, 1)):
        _settle(t, count, count == s or drops > 0)
    return drops + additions


@kernel
def _walk(t: _Tableau, draw: int) -> None:
    leaving, entering = _best_swap(t, t.null_loss)
    for j in range(t.barred.size):
        t.barred[j] -= t.barred[j] > 0
    if leaving >= 0:
        t.barred[t.support[leaving]], t.barred[entering] = 1 + draw % _OUT, draw % _IN
        _drop(t, leaving)
        _add(t, entering)


@kernel
def _best_swap(t: _Tableau, ceiling: float) -> tuple[int, int]:
    """The place and column of the swap with the least rise below `ceiling`, or -1.

    The rises of the other places are filled in only under an infinite ceiling.
    """
    correlations, remainders, barred = t.correlations, t.remainders, t.barred
    leaving, entering, least = -1, -1, ceiling
    for i in range(t.size[0]):
        t.rises[i] = ceiling
        if t.support[i] < t.kept or t.barred[t.support[i]]:
            continue
        row = t.rows[i]
        freed = 1 / row[t.support[i]].real
        shift = t.coefficients[i] * freed
        t.rises[i] = cost = square(t.coefficients[i]) * freed
        needed = max(cost * (1 + _LEAST_SWAP_GAIN) - least, 0.0) if ceiling < np.inf else 0.0
        for first in range(0, t.targets.size, _RUN):
            run, hits = range(np.uint64(first), np.uint64(min(first + _RUN, t.targets.size))), 0
            for j in run:
                remainder = remainders[j] + square(row[j]) * freed
                score = correlations[j] + row[j].conjugate() * shift
                gains = (square(score) > needed * remainder) & (remainder > LEAST_REMAINDER)
                hits += gains & (barred[j] == 0)
            if not hits:
                continue
            for j in run:
                remainder = remainders[j] + square(row[j]) * freed
                score = correlations[j] + row[j].conjugate() * shift
                if not (square(score) > needed * remainder and remainder > LEAST_REMAINDER):
                    continue
                feasible = not t.barred[j] and (score.real > 0 or not t.nonnegative)
                for other in range(t.size[0] if t.nonnegative else 0):
                    coupling = t.rows[other, t.support[i]]
                    slope = t.rows[other, j] - coupling * freed * row[j]
                    moved = coupling * shift + slope * (score * (1 / remainder))
                    feasible &= other == i or (t.coefficients[other] - moved).real > 0
                if feasible:
                    needed = square(score) / remainder
                    t.rises[i] = cost - needed
                    if t.rises[i] < least:
                        leaving, entering, least = i, int(np.intp(j)), t.rises[i]
    return leaving, entering


@kernel
def _add(t: _Tableau, j: int) -> None:
    size, correlations, remainders = t.size[0], t.correlations, t.remainders
    score, remainder = correlations[j], remainders[j]
    new, own, scale = t.rows[size], t.gram[j], 1 / remainder
    for q in range(new.size):
        new[q] = own[q] * scale
    for i in range(size):
        subtract(new, t.rows[i, j].conjugate() * scale, t.gram[t.support[i]])
    for q in range(new.size):
        correlations[q] -= new[q].conjugate() * score
        remainders[q] -= square(new[q]) * remainder
    for i in range(size):
        new[t.support[i]] = -t.rows[i, j].conjugate() * scale
    new[j] = scale
    for i in range(size):
        weight = t.rows[i, j]
        t.rows[i, j] = 0
        t.coefficients[i] -= weight * score * scale
        subtract(t.rows[i], weight, new)
    t.support[size], t.coefficients[size], remainders[j] = j, score * scale, -np.inf
    t.size[0] += 1
    t.loss[0] -= square(score) * scale


@kernel
def _drop(t: _Tableau, place: int) -> None:
    last, correlations, remainders = t.size[0] - 1, t.correlations, t.remainders
    j, old, coefficient = t.support[place], t.rows[place], t.coefficients[place]
    freed = 1 / old[j].real
    shift = coefficient * freed
    for q in range(old.size):
        correlations[q] += old[q].conjugate() * shift
        remainders[q] += square(old[q]) * freed
    correlations[j], remainders[j] = shift, freed
    for i in range(last + 1):
        if i != place:
            weight = t.rows[i, j] * freed
            t.coefficients[i] -= weight * coefficient
            subtract(t.rows[i], weight, old)
            t.rows[i, j] = -weight
    moved = t.rows[last]
    for q in range(old.size):
        old[q] = moved[q]
    t.support[place], t.coefficients[place] = t.support[last], t.coefficients[last]
    t.size[0] = last
    t.loss[0] += square(coefficient) * freed
