"""Best subset within a polyhedron: swaps, tabu search, and a proof by branch and bound.

Every support is fitted by the active-set method of the convex solvers.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, largest, squared_norm
from meanwidth.core.counting import log_choose
from meanwidth.models.duality import ORTHOGONAL
from meanwidth.models.problem import NEGLIGIBLE_LOSS, Point, Problem
from meanwidth.sets import polyhedra
from meanwidth.sets.bounded_count import restricted
from meanwidth.solvers.column_pool import pool_capacity
from meanwidth.solvers.convex.active_set import solve_on_columns
from meanwidth.solvers.convex.polyhedron import from_units, in_units
from meanwidth.solvers.roles import Bound, Refined
from meanwidth.solvers.subset.compressed import compress

# A pool has the support and this many other columns, and the support at most the second number.
_POOL, _MAX_SUPPORT = 512, 300
# So many of the swaps that promise most may be fitted, to choose one.
_TRIES = 4
# A tabu search ends after this many moves without a record, for each entry of the support.
_PATIENCE = 10
# Work is counted in multiplications, to which each fit adds this many for its overhead.
_FIT_WORK = 4e5
# These are about 0.1 seconds of tabu search, 0.05 of a proof, and 10 with `certify`.
_TABU_WORK, _CHEAP_WORK, _CERTIFY_WORK = 1.3e8, 2e8, 4e10
# Without `certify`, a proof is tried if there are at most this many supports.
_FEW_SUPPORTS = 5000
# Swaps are priced with the budget as one more equation, of this weight, and with this ridge.
_STIFFNESS, _RIDGE = 100.0, 1e-10


def fits_bounded_pool(problem: Problem) -> bool:
    """Whether the set is a count within a polyhedron, and a pool can hold its support."""
    if (count := problem.within.bounded_count) is None or problem.is_complex:
        return False
    size = count.size + problem.d - count.largest_size(problem.d)
    return size <= _MAX_SUPPORT and pool_capacity(problem.design) >= min(problem.d, 2 * size + 1)


def bounded_exchange(problem: Problem, start: Point) -> Refined:
    """Add or swap one entry at a time while that gains, in one pool of columns after another."""
    point = start
    while not problem.budget.exhausted():
        pool, before = _Pool.around(problem, point), point.loss
        point = problem.at(pool.signal(pool.search(point.x, patience=0)))
        if pool.indices.size == problem.d or point.loss >= before - problem.loss_rounding(before):
            # A point that leaves part of the count unused is the best of the whole polyhedron.
            spare = problem.count.size_of(point.x) < problem.count.known_size
            return Refined(point, converged=True, decisive=spare)
    return Refined(point, converged=False)


def tabu_search(problem: Problem, best: Point) -> Iterator[Array]:
    """Go on with the best swap even if it loses, but undo no recent one. See Glover (1989)."""
    pool = _Pool.around(problem, best)
    yield pool.signal(pool.search(best.x, _PATIENCE * problem.count.known_size))


def can_prove_bounded(problem: Problem) -> bool:
    if not fits_bounded_pool(problem) or pool_capacity(problem.design) < problem.d:
        return False
    supports = log_choose(problem.count.largest_size(problem.d), problem.count.known_size)
    cheap = supports <= math.log(_FEW_SUPPORTS) and problem.d <= _POOL
    setup = math.prod(problem.design.shape) * problem.d
    return (cheap or problem.certify) and problem.budget.affords(setup)


def bounded_branch_and_bound(problem: Problem, point: Point) -> Bound:
    """Search the tree of supports, and bound each node by the polyhedron without the count.

    A node has some entries fixed in and some left out. If its fit uses too many, then either one
    of the strongest is left out, or they are the whole support.
    """
    pool, s = _Pool(problem, np.arange(problem.d)), problem.count.known_size
    allowed_work = math.inf if problem.budget.timed else _CERTIFY_WORK
    last_work = pool.work + (allowed_work if problem.certify else _CHEAP_WORK)
    nodes = [(0.0, pool.forced | ~pool.counted, np.ones(problem.d, bool), point.x * pool.norms)]
    loss, x, least = point.loss, None, math.inf
    while nodes and pool.work < last_work and not problem.budget.exhausted():
        bound, chosen, allowed, start = nodes.pop()
        cut = loss * (1 - problem.tol / 2)
        if bound < cut:
            if (fit := pool.fit(allowed, start)) is None:
                continue
            bound, used = max(bound, pool.bound(allowed, fit)), (fit.x != 0) & pool.counted
            if used.sum() <= s and fit.loss < loss:
                loss, x = fit.loss, pool.signal(fit)
            if used.sum() > s and bound < cut:
                strongest = np.argsort(-np.abs(fit.x) * ~chosen)
                for j in strongest[: s - (chosen & pool.counted).sum()]:
                    nodes.append((bound, chosen, allowed & (pool.indices != j), fit.x))
                    chosen = chosen | (pool.indices == j)
                nodes.append((bound, chosen, chosen, fit.x))
                continue
        least = min(least, bound)
    return Bound(min([least, loss, *(node[0] for node in nodes)]), x)


class _Fit(NamedTuple):
    loss: float
    x: Array
    residual: Array
    multiplier: float


class _Pool:
    """Some columns at unit norm, with the polyhedron and x in those units."""

    def __init__(self, problem: Problem, indices: Array) -> None:
        self._problem, self.indices, self.work = problem, indices, 0.0
        vectors, scales = compress(problem, indices)
        self._columns, self._y = vectors[:-1], vectors[-1]
        self.norms = 1 / (scales + (scales == 0))
        region, counted, forced = problem.count.bounded_count.layout(problem.d)
        self.counted, self.forced = counted[indices], forced[indices]
        self._given = restricted(region, indices)
        self._region = in_units(self._given, self.norms)

    @classmethod
    def around(cls, problem: Problem, point: Point) -> "_Pool":
        """The entries in use, those that are kept, and the others with the steepest slopes."""
        region, counted, _ = problem.count.bounded_count.layout(problem.d)
        x, held = point.x, (point.x != 0) | ~counted
        size = min(pool_capacity(problem.design), int(held.sum()) + _POOL)
        spent = region.costs @ np.abs(x)
        prices = region.costs * (point.score @ x / spent if spent else 0.0)
        rising, falling = point.score - prices, -point.score - prices
        slopes = np.maximum(rising * (region.upper > 0), falling * (region.lower < 0))
        slopes = np.where(region.lower < 0, slopes, rising) * problem.design.inverse_column_norms
        slopes[region.lower == region.upper] = -np.inf
        return cls(problem, largest(np.where(held, np.inf, slopes), size))

    def signal(self, fit: _Fit) -> Array:
        x = self._problem.zeros()
        x[self.indices] = from_units(self._given, self.norms, fit.x)
        return x

    def fit(self, allowed: Array, start: Array) -> _Fit | None:
        """The best x with this support, or None if the polyhedron has no such point."""
        region, columns = restricted(self._region, allowed), self._columns[allowed]
        entries, x = start[allowed].clip(region.lower, region.upper), np.zeros(start.size)
        if not polyhedra.holds(region, entries):
            if polyhedra.is_empty(region):
                return None
            entries = polyhedra.nearest(region, entries)
        residual, enough = self._y - entries @ columns, NEGLIGIBLE_LOSS * self._problem.zero_loss
        multiplier = solve_on_columns(columns, region, entries, residual, enough)
        x[allowed] = entries
        self.work += _FIT_WORK + columns.size * np.count_nonzero(entries)
        return _Fit(squared_norm(residual), x, residual, multiplier)

    def bound(self, allowed: Array, fit: _Fit) -> float:
        """The bound of `duality.dual_bound`, on the points with this support."""
        scores, rounding = self._columns[allowed] @ fit.residual, ORTHOGONAL * math.sqrt(fit.loss)
        scores -= scores.clip(-rounding, rounding)
        reach = polyhedra.support_function(restricted(self._region, allowed), scores)
        return max(float(fit.residual @ self._y) - reach, 0) ** 2 / (fit.loss or 1.0)

    def search(self, start: Array, patience: int) -> _Fit:
        """The best fit that swaps reach, if so many in a row may fail to improve on it."""
        problem, x, s = self._problem, start[self.indices] * self.norms, self._problem.count.size
        best = fit = self.fit((x != 0) | ~self.counted, x)
        assert best is not None and fit is not None
        gram, tabu, idle = self._columns @ self._columns.T, np.zeros(x.size, int), 0
        while idle <= patience and best.loss > problem.zero_loss and not problem.budget.exhausted():
            trial: _Fit | None = None
            for rise, leaving, entering, step in self._swaps(gram, fit, tabu > 0):
                if trial is None or fit.loss + rise < trial.loss - problem.loss_rounding(fit.loss):
                    x, allowed = fit.x.copy(), (fit.x != 0) | ~self.counted
                    x[entering], allowed[entering], allowed[leaving] = step, True, False
                    if (found := self.fit(allowed, x)) and (not trial or found.loss < trial.loss):
                        trial, moved = found, (leaving, entering)
            if trial is None or (patience and self.work > _TABU_WORK):
                break
            fit, tabu, idle = trial, tabu - 1, idle + 1
            tabu[moved[0]] = problem.rng.integers(1, 2 + min(s, (x.size - s) // 2))
            tabu[moved[1]] = problem.rng.integers(s // 4 + 1)
            if fit.loss < best.loss - problem.loss_rounding(best.loss):
                best, tabu, idle = fit, 0 * tabu, 0
        return best

    def _swaps(
        self, gram: Array, fit: _Fit, tabu: Array
    ) -> Iterator[tuple[float, Array, int, float]]:
        """The best swaps: the rise that each promises, who leaves, who enters, and with what value.

        These are the formulas of `subset.tableau`, on the face where x lies. They overlook that
        other entries may reach or leave their bounds.
        """
        (lower, upper, costs, _, spend_all), held = self._region, fit.x.nonzero()[0]
        x, scores = fit.x[held], self._columns @ fit.residual
        signs = np.where((lower >= 0) | ((upper > 0) & (scores > 0)), 1.0, -1.0)
        signs[held] = np.sign(x)
        prices = costs * signs * (spend_all or fit.multiplier > 0)
        scores -= fit.multiplier * prices
        lower, upper = np.where(prices > 0, 0, lower), np.where(prices < 0, 0, upper)
        prices *= _STIFFNESS / (np.abs(prices[held]).max(initial=0) or np.abs(prices).max() or 1)
        overlaps = gram[held] + prices[held, None] * prices
        free = (self._region.lower[held] < x) & (x < self._region.upper[held])
        across = overlaps[:, held[free]]
        inverse = np.linalg.inv(across[free] + _RIDGE * np.eye(free.sum()))
        weights, freed = inverse @ overlaps[free], 1 / inverse.diagonal()[:, None]
        remainders = gram.diagonal() + prices**2 - np.einsum("ij,ij->j", overlaps[free], weights)

        # Row i is the state after dropping held[i], and the last row that without a drop.
        shifts, spans = np.zeros((2, held.size + 1, fit.x.size))
        shifts[:-1][~free] = overlaps[~free] - across[~free] @ weights
        shifts[:-1][free], spans[:-1][free] = weights * freed, weights**2 * freed
        drops = x * (2 * scores[held] + x * shifts[np.arange(held.size), held])
        drops[(tabu | self.forced | ~self.counted)[held]] = np.inf
        has_room = self.counted[held].sum() < self._problem.count.size
        scores = scores + np.append(x, 0)[:, None] * shifts
        spans += np.maximum(remainders, _RIDGE)
        steps = (scores / spans).clip(lower, upper)
        rises = np.append(drops, 0 if has_room else np.inf)[:, None]
        rises = rises - steps * (2 * scores - steps * spans)
        rises[:, tabu | (fit.x != 0) | ~self.counted | (lower == upper)] = np.inf
        for _ in range(_TRIES):
            i, j = divmod(int(rises.argmin()), fit.x.size)
            if rises[i, j] == np.inf:
                return
            # The new entry takes over the budget of the old one, so that the start is feasible.
            spent = costs[held[i : i + 1]] @ np.abs(x[i : i + 1])
            yield rises[i, j], held[i : i + 1], j, signs[j] * spent / (costs[j] or np.inf)
            rises[i, j] = np.inf
