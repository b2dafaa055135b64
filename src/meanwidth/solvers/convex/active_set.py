"""The exact refiner for polyhedra, which conditioning does not slow down."""

import math
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import EPSILON, Array
from meanwidth.core.jit import dot, kernel, subtract
from meanwidth.models.problem import NEGLIGIBLE_LOSS, Point, Problem
from meanwidth.solvers.convex.face import face_interval, solve_on_face
from meanwidth.solvers.convex.polyhedron import Polyhedron, reduced_gradient
from meanwidth.solvers.convex.restricted import Restricted
from meanwidth.solvers.convex.working_set import solve_on_working_set
from meanwidth.solvers.roles import Refined

# A unit column this close to the span of the free ones counts as lying in it.
_DEPENDENT = 1e-13
# If this much of it lies outside that span, a second pass of Gram-Schmidt changes nothing.
_LITTLE_CANCELLED = 0.25
# Reduced gradients below this share of the residual are rounding.
_NEGLIGIBLE = 32 * EPSILON
# Each column enters and leaves about once; this many times more means that rounding rules.
_STEPS_PER_COLUMN = 20
# The clock is read after this many multiplications.
_WORK_PER_CALL = 2**26
# Gram-Schmidt takes this many times as long as a matrix product of the same size.
_GRAM_SCHMIDT_COST = 20


class _Face(NamedTuple):
    """The free columns, factored as `factor @ basis` with orthonormal rows in `basis`.

    `members` lists them in order, and `signs` is nonzero exactly there.
    """

    basis: Array
    factor: Array
    members: Array
    signs: Array


def active_set(problem: Problem, start: Point) -> Refined:
    """A primal active-set method on an updated QR factorisation of the free columns.

    Step to the optimum of the current face, or to the first bound on the way and fix that entry.
    At the optimum of a face, free the entry that most violates its optimality condition. The
    loss never rises and no face recurs, so the method ends at the exact optimum. Osborne, Presnell
    and Turlach (2000) give it for the l1 ball.
    """
    return solve_on_working_set(problem, start, _solve_restricted)


@kernel
def solve_on_columns(
    columns: Array, region: Polyhedron, x: Array, residual: Array, zero_loss: float
) -> float:
    """For a few unit columns, move x and its residual to the optimum; return the multiplier."""
    face, steps = _empty_face(columns), _STEPS_PER_COLUMN * x.size
    size, barred = _load(face, columns, region, x, np.arange(x.size)), np.zeros(x.size, np.bool_)
    return _pivot(face, size, columns, region, 0.0, x, residual, barred, zero_loss, steps)[1]


@kernel
def _empty_face(columns: Array) -> _Face:
    count, rows = columns.shape
    most = min(count, rows + 2)
    basis, factor = np.empty((most, rows)), np.empty((most, most))
    return _Face(basis, factor, np.empty(most, np.intp), np.zeros(count))


def _is_free(region: Polyhedron, x: Array) -> Array:
    return (x != 0) & (region.lower < x) & (x < region.upper)


def _solve_restricted(inner: Restricted, problem: Problem) -> bool:
    columns, region, x = inner.pool.columns, inner.region, inner.x
    count, rows = columns.shape
    inner.pool.free_large_gram()
    face = _empty_face(columns)
    if not problem.budget.affords(_GRAM_SCHMIDT_COST * _is_free(region, x).sum() ** 2 * rows):
        return False
    size = _load(face, columns, region, x, np.argsort(-np.abs(x)))
    steps = max(1, _WORK_PER_CALL // max(1, columns.size))
    barred, enough = np.zeros(count, bool), NEGLIGIBLE_LOSS * problem.zero_loss
    for _ in range(1 + _STEPS_PER_COLUMN * count // steps):
        size, inner.multiplier, done = _pivot(
            face, size, columns, region, problem.penalty, x, inner.residual, barred, enough, steps
        )
        if done or problem.budget.exhausted():
            inner.dependent = inner.pool.indices[_is_free(region, x) & (face.signs == 0)]
            return done
    return False


@kernel
def _append(face: _Face, size: int, columns: Array, j: int) -> bool:
    """Factor column j into place `size` by Gram-Schmidt; return whether it is independent.

    A dependent one gets a tiny pivot and no direction. The next step then moves along the null
    vector that it makes, which frees budget at no loss.
    """
    direction, row = face.basis[size], face.factor[size]
    for i in range(direction.size):
        direction[i] = columns[j, i]
    for a in range(size):
        row[a] = 0.0
    length = 1.0
    for _ in range(2):
        for a in range(size):
            overlap = dot(face.basis[a], direction)
            row[a] += overlap
            subtract(direction, overlap, face.basis[a])
        length = math.sqrt(dot(direction, direction))
        if length > _LITTLE_CANCELLED:
            break
    independent = length > _DEPENDENT
    row[size], scale = max(length, _DEPENDENT), 1 / length if independent else 0.0
    for i in range(direction.size):
        direction[i] *= scale
    face.members[size] = j
    return independent


@kernel
def _load(face: _Face, columns: Array, region: Polyhedron, x: Array, order: Array) -> int:
    """Factor the free columns in this order, without those that depend on earlier ones."""
    size = 0
    for j in order:
        free = x[j] != 0 and region.lower[j] < x[j] < region.upper[j]
        if free and size < len(face.members) and (_append(face, size, columns, j) or size == 0):
            face.signs[j] = 1.0 if x[j] > 0 else -1.0
            size += 1
    return size


@kernel
def _remove(face: _Face, size: int, place: int) -> None:
    """Delete a free column, and restore the triangle with Givens rotations."""
    factor = face.factor
    face.signs[face.members[place]] = 0.0
    for a in range(place, size - 1):
        face.members[a] = face.members[a + 1]
        for b in range(a + 2):
            factor[a, b] = factor[a + 1, b]
    for a in range(place, size - 1):
        length = math.sqrt(factor[a, a] ** 2 + factor[a, a + 1] ** 2)
        cos, sin = factor[a, a] / length, factor[a, a + 1] / length
        for b in range(a, size - 1):
            left, right = factor[b, a], factor[b, a + 1]
            factor[b, a], factor[b, a + 1] = cos * left + sin * right, cos * right - sin * left
        upper, lower = face.basis[a], face.basis[a + 1]
        for i in range(upper.size):
            upper[i], lower[i] = cos * upper[i] + sin * lower[i], cos * lower[i] - sin * upper[i]


@kernel
def _step(
    face: _Face, size: int, region: Polyhedron, penalty: float, x: Array, residual: Array
) -> tuple[float, float, int]:
    """Move toward the optimum of the face: the multiplier, the share moved, and who blocked it."""
    gains, steps = np.empty(size), np.empty(size)
    unspent = region.budget
    for j in range(x.size):
        unspent -= region.costs[j] * abs(x[j])
    for a in range(size):
        j = face.members[a]
        gains[a], steps[a] = dot(face.basis[a], residual), face.signs[j] * region.costs[j]
    multiplier = solve_on_face(face.factor, gains, steps, unspent, region.spend_all, penalty)
    share, blocker, blocking_bound = 1.0, -1, 0.0
    # Under an exact total a lone entry moves only by rounding. It stays, to set the multiplier.
    for a in range(0 if size == 1 and region.spend_all else size):
        j = face.members[a]
        lower, upper = face_interval(region, j, face.signs[j])
        bound = upper if steps[a] > 0 else lower
        if abs(bound - x[j]) < share * abs(steps[a]):
            share, blocker, blocking_bound = abs((bound - x[j]) / steps[a]), a, bound
    for a in range(size):
        j = face.members[a]
        lower, upper = face_interval(region, j, face.signs[j])
        x[j] = blocking_bound if a == blocker else min(max(x[j] + share * steps[a], lower), upper)
        subtract(residual, share * gains[a], face.basis[a])
    return multiplier, share, blocker


@kernel
def _pivot(
    face: _Face,
    size: int,
    columns: Array,
    region: Polyhedron,
    penalty: float,
    x: Array,
    residual: Array,
    barred: Array,
    zero_loss: float,
    steps: int,
) -> tuple[int, float, bool]:
    """Take up to `steps` steps; return the size of the face, the multiplier, and whether done."""
    multiplier, entered = 0.0, -1
    for _ in range(steps):
        multiplier, share, blocker = _step(face, size, region, penalty, x, residual)
        if blocker >= 0:
            # An entry that leaves as it enters was let in by rounding, and would cycle.
            barred[face.members[blocker]] |= share == 0 and face.members[blocker] == entered
            _remove(face, size, blocker)
            size -= 1
            continue
        loss = dot(residual, residual)
        entered, strongest = -1, 0.0
        for j in range(x.size):
            if face.signs[j] == 0 and not barred[j]:
                price = multiplier * region.costs[j]
                rate = reduced_gradient(
                    x[j], dot(columns[j], residual), region.lower[j], region.upper[j], price
                )
                if abs(rate) > abs(strongest):
                    entered, strongest = j, rate
        solved = loss <= zero_loss or abs(strongest) <= _NEGLIGIBLE * math.sqrt(loss)
        if solved or size == len(face.members):
            return size, multiplier, True
        _append(face, size, columns, entered)
        face.signs[entered] = 1.0 if (x[entered] or strongest) > 0 else -1.0
        size += 1
    return size, multiplier, False
