"""Newton steps on the faces of a polyhedron, through the Gram matrix G of unit columns.

On a face the optimum solves G dx = A'r - m c, with the multiplier m set by the budget. Entries that
then break their conditions change sides, and the step is repeated. That is the primal-dual
active-set method of Hintermüller, Ito and Kunisch (2003).
"""

import math
from collections.abc import Callable

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.core.jit import inlined, kernel, subtract
from meanwidth.solvers.convex.face import face_interval, solve_lower, solve_on_face
from meanwidth.solvers.convex.polyhedron import Polyhedron, reduced_gradient
from meanwidth.solvers.convex.restricted import Restricted
from meanwidth.solvers.convex.sweeps import sweep_entries

# Sweeps for a first guess at the face stop once one moves the fit by this share of the residual.
# Each failed guess tightens it by a factor, and doubles the sweeps.
_GUESS, _TIGHTENING = 2e-3, 10
_SWEEPS, _GUESSES, _NEWTON_STEPS = 25, 3, 14
# Reduced gradients below this share of the residual are lost in the rounding of the Gram matrix.
_NEGLIGIBLE = 1e-11
# Cholesky pivots of unit columns below this leave too few digits, so QR takes over.
_SMALLEST_PIVOT = 1e-5


class FaceNewton:
    """Solves a restricted problem, and keeps its Cholesky factor for the next budget or penalty.

    Attributes:
        shift: The sum of all steps. It keeps digits that x rounds away, which the residual needs.
    """

    def __init__(self, inner: Restricted) -> None:
        self._inner, self._gram, count = inner, inner.pool.gram, inner.x.size
        self._first_loss = squared_norm(inner.residual)
        self._first_correlations = inner.pool.correlate(inner.residual)
        # x, the shift and the correlations A'r move together.
        self._state = np.stack([inner.x, np.zeros(count), self._first_correlations])
        inner.x, self.shift, self._correlations = self._state
        self._factor = np.empty((min(count, inner.residual.size),) * 2)
        self._members = np.full(count + 1, -1)  # The factored columns, up to the first -1.

    def solve(self, penalty: float, stop: Callable[[], bool]) -> bool:
        """Step from the face of the last solve if there was one, or else from one that is swept."""
        inner, x, correlations = self._inner, self._inner.x, self._correlations
        if self._members[0] >= 0 and self._step(penalty):
            return True
        for guess in range(_GUESSES):
            loss = self._first_loss - self.shift @ (self._first_correlations + correlations)
            before, state = x.copy(), (inner.region, penalty, inner.multiplier, loss)
            effort = (_GUESS / _TIGHTENING**guess, _SWEEPS << guess)
            inner.multiplier, *_ = sweep_entries(self._gram, True, correlations, x, *state, *effort)
            self.shift += x - before
            if (solved := self._step(penalty)) or stop():
                break
        return solved

    def _step(self, penalty: float) -> bool:
        """Newton steps from the current face. Only success changes the point."""
        inner, state = self._inner, self._state.copy()
        # Small entries are the likeliest to leave, and coming last they spoil little of the factor.
        face = (self._factor, self._members, (-np.abs(inner.x)).argsort(), inner.pool.norms)
        negligible = _NEGLIGIBLE * math.sqrt(self._first_loss)
        multiplier = _newton(self._gram, *face, state, inner.region, penalty, negligible)
        if solved := not math.isnan(multiplier):
            self._state[:], inner.multiplier = state, multiplier
        return solved


@kernel
def _newton(
    gram: Array,
    factor: Array,
    members: Array,
    order: Array,
    norms: Array,
    state: Array,
    region: Polyhedron,
    penalty: float,
    negligible: float,
) -> float:
    """Step until no entry changes sides; return the multiplier, or NaN on failure."""
    signs = face_signs(state[0], region, norms)
    for _ in range(_NEWTON_STEPS):
        unlisted, shared = signs.copy(), 0
        while members[shared] >= 0 and signs[members[shared]]:
            unlisted[members[shared]] = 0
            shared += 1
        size = shared
        for j in order:
            if unlisted[j]:
                members[size] = j
                size += 1
        face, members[size] = members[:size], -1
        usable = size <= len(factor) and (size > 0 or not region.spend_all)
        if not (usable and _cholesky(gram, face, shared, factor)):
            members[shared] = -1
            break
        multiplier, changes = _newton_step(
            gram, factor, face, signs, state, region, penalty, negligible
        )
        if not changes:
            return multiplier
    return math.nan


@kernel
def face_signs(x: Array, region: Polyhedron, norms: Array) -> Array:
    """The sign of each free entry, and 0 for the others."""
    signs = np.zeros(x.size)
    for j in range(x.size):
        at_kink = x[j] == 0 and (region.costs[j] > 0 or norms[j] == 0)
        if region.lower[j] < x[j] < region.upper[j] and not at_kink:
            signs[j] = -1.0 if x[j] < 0 else 1.0
    return signs


@inlined
def _cholesky(gram: Array, face: Array, shared: int, factor: Array) -> bool:
    """Extend the factor of the first `shared` columns of the face to all of them."""
    last = face.size - 1
    for first in range(shared, face.size, 4):  # Four rows share each reading of an earlier one.
        places = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        p, q, r, s = factor[places[0]], factor[places[1]], factor[places[2]], factor[places[3]]
        for b in range(places[3] + 1):
            earlier = factor[b]
            with_p = with_q = with_r = with_s = 0.0
            for c in range(b):
                with_p += p[c] * earlier[c]
                with_q += q[c] * earlier[c]
                with_r += r[c] * earlier[c]
                with_s += s[c] * earlier[c]
            for a, total in zip(places, (with_p, with_q, with_r, with_s)):  # noqa: B905
                left = gram[face[a], face[b]] - total
                if a == b and not left > _SMALLEST_PIVOT**2:
                    return False
                factor[a, b] = left / earlier[b] if a > b else math.sqrt(left) if a == b else 0.0
    return True


@inlined
def _newton_step(
    gram: Array,
    factor: Array,
    face: Array,
    signs: Array,
    state: Array,
    region: Polyhedron,
    penalty: float,
    negligible: float,
) -> tuple[float, int]:
    """Solve on the face and update `signs`; return the multiplier and how many changed sides."""
    x, shift, correlations = state[0], state[1], state[2]
    gains, steps = np.empty(face.size), np.empty(face.size)
    unspent = region.budget
    for j in range(x.size):
        unspent -= region.costs[j] * abs(x[j]) * (signs[j] == 0)
    for a, j in enumerate(face):
        gains[a], steps[a] = correlations[j], signs[j] * region.costs[j]
        unspent -= steps[a] * x[j]
    solve_lower(factor, gains)
    multiplier = solve_on_face(factor, gains, steps, unspent, region.spend_all, penalty)
    for a, j in enumerate(face):
        x[j] += steps[a]
        shift[j] += steps[a]
        subtract(correlations, steps[a], gram[j])

    changes = 0
    for j in range(x.size):
        if signs[j] == 0:
            price = multiplier * region.costs[j]
            rate = reduced_gradient(x[j], correlations[j], region.lower[j], region.upper[j], price)
            if abs(rate) > negligible:
                signs[j] = 1.0 if (x[j] or rate) > 0 else -1.0
                changes += 1
    for j in face:
        lower, upper = face_interval(region, j, signs[j])
        if not lower <= x[j] <= upper:
            bound = min(max(x[j], lower), upper)
            shift[j] += bound - x[j]
            subtract(correlations, bound - x[j], gram[j])
            x[j], signs[j] = bound, 0.0
            changes += 1
    return multiplier, changes
