"""Forward selection and swaps by Gram-Schmidt: for groups, and for nearly dependent columns."""

from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.core.jit import kernel, square, subtract
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import pool_capacity
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.subset.compressed import compress, counted_blocks, least_squares
from meanwidth.solvers.subset.scales import DEPENDENT, inverse_norms
from meanwidth.solvers.subset.stopping import is_decisive, is_tied

# A sweep over the swaps costs the cube of the number of columns.
_MAX_SUPPORT = 256
_CANDIDATE_COLUMNS = 128
_MAX_ROUNDS = _MAX_SWAPS = 100


def fits_shortlist(problem: Problem) -> bool:
    """Whether the largest support, with one more block, is small enough to search."""
    block_of, kept, s = counted_blocks(problem)
    most = np.sort(np.bincount(block_of))[-(s + kept.size + 1) :].sum()
    return bool(most <= min(_MAX_SUPPORT, pool_capacity(problem.design)))


def block_exchange(problem: Problem, start: Point) -> Refined:
    """Search among the support and the blocks most correlated with the residual, and repeat.

    A block is a group, or a single column. The search is stepwise regression, by Efroymson (1960),
    with swaps. Modified Gram-Schmidt gives the gain of each block.
    """
    block_of, kept, s = counted_blocks(problem)
    point = start
    for _ in range(_MAX_ROUNDS):
        held = np.append(kept, np.setdiff1d(block_of[point.x != 0], kept))
        listed = np.append(held, _candidates(problem, block_of, held, point))
        shortlist = _Shortlist(problem, block_of, listed)
        found = shortlist.search(kept.size, list(range(kept.size, held.size)), s)
        rounding = problem.loss_rounding(point.loss)
        stalled = found.point.loss >= point.loss - rounding
        if found.point.loss <= point.loss + rounding:
            point = found.point
        if stalled or listed.size > block_of.max() or point.loss <= problem.zero_loss:
            return Refined(point, True, found.decisive, found.ambiguous)
        if problem.budget.exhausted():
            break
    return Refined(point, converged=False)


def _candidates(problem: Problem, block_of: Array, held: Array, point: Point) -> Array:
    """As many of the other blocks as there is room for, most correlated with the residual first."""
    sizes = np.bincount(block_of)
    gains = np.bincount(block_of, squared_modulus(point.score * inverse_norms(problem)))
    gains[held] = -np.inf
    others = np.argsort(-gains)[: sizes.size - held.size]
    room = min(pool_capacity(problem.design) - sizes[held].sum(), _CANDIDATE_COLUMNS)
    return others[: max(int(np.searchsorted(np.cumsum(sizes[others]), room, "right")), 1)]


class _Shortlist:
    """The blocks that one search may choose from, numbered from 0.

    A state holds their columns and y, with the span of the blocks fitted so far projected out.
    """

    def __init__(self, problem: Problem, block_of: Array, listed: Array) -> None:
        self._problem = problem
        members = [np.flatnonzero(block_of == block) for block in listed]
        self._indices = np.concatenate(members)
        self._bounds = np.cumsum([0, *map(len, members)])
        self._vectors, self._scales = compress(problem, self._indices)

    def search(self, kept: int, chosen: list[int], s: int) -> Refined:
        """Fill the support greedily, then make the best swap while one gains."""
        problem = self._problem
        base = self._without(self._vectors, range(kept))
        state = self._without(base, chosen)
        negligible = problem.loss_rounding(0.0)
        while len(chosen) < s and (gains := self._gains(state)).max() > negligible:
            chosen.append(int(gains.argmax()))
            state = self._without(state, chosen[-1:])
        loss, (rises, costs) = squared_norm(state[-1]), np.empty((2, len(chosen)))
        for _ in range(_MAX_SWAPS if chosen else 0):
            gains = np.array([self._gains(each) for each in self._each_left_out(base, chosen)])
            own = np.arange(len(chosen)), chosen
            costs, gains[own] = gains[own], 0
            rises = costs - gains.max(axis=1)
            if rises.min() >= -problem.loss_rounding(loss) or problem.budget.exhausted():
                break
            chosen[rises.argmin()] = int(gains[rises.argmin()].argmax())
            loss = max(loss + rises.min(), 0.0)
        point, rank = self._fit([*range(kept), *chosen])
        overlap = 1 - squared_norm(state[:-1]) / max(self._indices.size - rank, 1)
        ambiguous = is_tied(problem, rises, costs) or bool(rank < np.count_nonzero(point.x))
        decisive = is_decisive(problem, point.loss, rank, rises, overlap)
        return Refined(point, True, decisive, ambiguous)

    def _each_left_out(self, state: Array, chosen: list[int]) -> Iterator[Array]:
        """For each block in turn, the state that fits all the others. Halving shares the work."""
        if len(chosen) == 1:
            yield state
            return
        first, second = chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]
        yield from self._each_left_out(self._without(state, second), first)
        yield from self._each_left_out(self._without(state, first), second)

    def _without(self, state: Array, fitted: range | list[int]) -> Array:
        state = state.copy()
        for block in fitted:
            _eliminate(state, self._bounds[block], self._bounds[block + 1])
        return state

    def _gains(self, state: Array) -> Array:
        return _block_gains(state, self._bounds, np.empty_like(state))

    def _fit(self, support: list[int]) -> tuple[Point, int]:
        block_of = np.repeat(np.arange(self._bounds.size - 1), np.diff(self._bounds))
        places = np.flatnonzero(np.isin(block_of, support))
        coefficients, _, rank = least_squares(self._vectors[places], self._vectors[-1])
        x = self._problem.zeros()
        x[self._indices[places]] = coefficients * self._scales[places]
        return self._problem.at(x), int(rank)


@kernel
def _eliminate(vectors: Array, first: int, stop: int) -> float:
    """Project vectors[first:stop] out of all vectors, and return what the last one loses."""
    gain = 0.0
    for j in range(first, stop):
        pivot, size = vectors[j], 0.0
        for i in range(pivot.size):
            size += square(pivot[i])
        for other in range(len(vectors) if size > DEPENDENT**2 else 0):
            if other != j:
                vector, overlap = vectors[other], 0 * pivot[0]
                for i in range(pivot.size):
                    overlap += pivot[i].conjugate() * vector[i]
                subtract(vector, overlap * (1 / size), pivot)
                gain += square(overlap) / size * (other == len(vectors) - 1)
        for i in range(pivot.size):
            pivot[i] = 0
    return gain


@kernel
def _block_gains(state: Array, bounds: Array, scratch: Array) -> Array:
    gains = np.empty(bounds.size - 1, np.float64)
    for block in range(gains.size):
        size = bounds[block + 1] - bounds[block]
        for j in range(size + 1):
            source = state[bounds[block] + j if j < size else len(state) - 1]
            for i in range(source.size):
                scratch[j, i] = source[i]
        # Numba would compile `_eliminate` a second time for a literal 0.
        gains[block] = _eliminate(scratch[: size + 1], size - size, size)
    return gains
