"""Two ways to minimise a quadratic model of the loss over the set, neither of which uses A.

The model at c is |r|^2 - 2 <g, x - c> + L (x - c)' M (x - c), for a fixed metric M. If the ball has
no radius, its norm is a penalty, which each step may steer until the model meets a noise level.
"""

import math
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, inner
from meanwidth.core.jit import kernel, square
from meanwidth.models.problem import Point, Problem
from meanwidth.sets.composite import restored, shape_of
from meanwidth.sets.descriptions import SumOfNorms
from meanwidth.sets.shrinkage import tally, threshold_for
from meanwidth.sets.splitting import Splitting, exact, spectral
from meanwidth.sets.transforms import FACTORABLE, IDENTITY
from meanwidth.solvers.composite import metrics
from meanwidth.solvers.composite.certificate import (
    Certificate,
    plain_certificate,
    split_certificate,
)

# A penalty stays within this factor of its first value.
_RANGE = 1e13
# In one step, a soft threshold falls to no less than between these shares of itself.
_FASTEST_FALL, _SLOWEST_FALL = 0.5, 0.97
# In one step, the stiffness of a splitting is steered by at most this factor.
_STEERING = 1.5
# Splitting takes this many sweeps for a step, or the second number if a user's transform is in it.
_SWEEPS, _COSTLY_SWEEPS = 4, 3
# A cold start on a composite set is this much stiffer than the curvature, whose probed gains cannot
# be trusted to undo all of A at once.
_CAUTION = 16
# A splitting is rebalanced each time the steps grow by this factor.
_REBALANCING = 1.3


class _Step:
    """The state of one search.

    Its `take` returns the next x, and given `room` it steers the penalty so that the model rises by
    that much. `inside` returns a signal of the set near the last iterate, if one is at hand.

    Attributes:
        start: Where the search begins.
        scale: A first value for L.
        column_energy: The mean squared norm of a column of A.
        is_exact: Whether each step solves its model, so that a proof costs nothing more.
        knows_gram: Whether M is A'A, so that the model is the loss itself.
        energy: (x - c)' M (x - c) for the last step.
        parameters: Roughly how many numbers the last x was free to fit.
    """

    start: Point
    scale: float
    column_energy: float
    is_exact, knows_gram = True, False
    energy = 0.0
    _backwards = False
    penalty: float
    first_penalty: float

    def overshot(self, rise: float) -> bool:
        """Whether momentum has hurt, given the rise of the loss: the step opposed the movement."""
        return self._backwards

    def _limits(self, penalty: float, fall: float, rise: float) -> tuple[float, float]:
        low, high = self.first_penalty / _RANGE, self.first_penalty * _RANGE
        return max(penalty * fall, low), min(penalty * rise, high)


def step_for(problem: Problem, start: Point, may_undo_filters: bool) -> "DirectStep | SplitStep":
    """Split the set if it needs that, or if splitting can undo what A does to frequencies."""
    within = problem.within
    shape = shape_of(within.terms, problem.design.signal_shape)
    if within.is_composite and problem.d <= FACTORABLE:
        return SplitStep(problem, start, shape, None)
    spectrum = problem.derived(("spectrum", shape), lambda: metrics.spectrum(problem, shape))
    (transform, first), *others = within.terms
    if transform is IDENTITY:
        is_direct = not (spectrum.is_filter and may_undo_filters)
    else:
        is_direct = transform.is_rotation(problem.is_complex) and spectrum.is_flat
    if is_direct and not others and (first.sum_of_norms or not first.has_open_size):
        return DirectStep(problem, start, spectrum.mean)
    return SplitStep(problem, start, shape, spectrum)


class DirectStep(_Step):
    """A projection, or for a sum of norms a soft threshold in a diagonal metric."""

    def __init__(self, problem: Problem, start: Point, column_energy: float) -> None:
        self._problem, self.start, self._x = problem, start, start.x
        self._transform, within = problem.within.terms[0]
        self._parts = parts = within.sum_of_norms if within.as_ball else None
        self._coefficients, self._metric = start.x, np.ones(problem.d)
        is_separable = within.bounds or (parts and parts.group_of is None)
        if is_separable and self._transform is IDENTITY:
            self._metric = problem.derived("column scales", lambda: metrics.column_scales(problem))
        self.column_energy, self._softness = column_energy, 1 / self._metric
        self.scale = inner(start.score, start.score * self._softness) / start.loss or 1.0
        self.penalty = self.first_penalty = problem.ball.dual_norm(start.score) if parts else 0.0

    def take(self, centre: Array, score: Array, scale: float, room: float | None) -> Array:
        v, fall = _gradient_step(centre, score, lengths := self._softness * (1 / scale))
        if self._parts is None:
            x = self._coefficients = self._problem.project(v)
        else:
            x = self._shrunk(self._parts, v, lengths, None if room is None else room + fall)
        self.energy, self._backwards = _progress(self._metric, x, centre, self._x)
        self._x = x
        return x

    def _shrunk(self, parts: SumOfNorms, v: Array, lengths: Array, room: float | None) -> Array:
        if (K := self._transform) is not IDENTITY:
            v, lengths = K.forward(v), lengths * K.spectrum(False)
        if parts.nonnegative:
            cut, v = np.minimum(v, 0), np.maximum(v, 0)
            room = None if room is None else room - inner(cut, cut / lengths)
        norms = parts.norms(v)
        if room is not None or parts.radius is not None:
            self._steer((norms, parts.weights, lengths), parts.radius, room)
        v = self._coefficients = parts.shrunk(v, norms, self.penalty, lengths)
        return v if K is IDENTITY else K.adjoint(v) / K.spectrum(False)

    def _steer(self, cut: tuple[Array, Any, Array], radius: float, room: float | None) -> None:
        """Solve for the penalty as if the support were fixed, and repeat until it is."""
        # Lowering the penalty while the support outnumbers the equations only slows its draining.
        fall = min(max(self.parameters / self._problem.equations, _FASTEST_FALL), _SLOWEST_FALL)
        low, high = self._limits(self.penalty, fall, 1 / _FASTEST_FALL)
        if room is None:
            # From anywhere, a Newton step lands below the root.
            spent, slope, _ = tally(*cut, self.penalty)
            low = max(low, (spent - radius) / slope) if slope else low
            self.penalty = threshold_for(*cut, radius, low)
            return
        for _ in range(3):
            _, slope, dropped = tally(*cut, self.penalty)
            wanted = math.sqrt(max(room - dropped, 0) / slope) if slope else low
            self.penalty = min(max(wanted, low), high)

    @property
    def parameters(self) -> int:
        return int(np.count_nonzero(self._coefficients != 0))

    def inside(self, point: Point) -> Array:
        within = self._problem.within
        holds = within.has_open_size or self._parts is None or within.holds(point.x, point.x.shape)
        return point.x if holds else self._problem.project(point.x)

    def certificate(self, point: Point) -> Certificate | None:
        return plain_certificate(self._problem, point)


@kernel
def _gradient_step(centre: Array, score: Array, lengths: Array) -> tuple[Array, float]:
    """The least point of the model without the set, and how far the model falls there."""
    v, fall = np.empty_like(centre), 0.0
    for j in range(v.size):
        v[j] = centre[j] + lengths[j] * score[j]
    for j in range(v.size):
        fall += lengths[j] * square(score[j])
    return v, fall


@kernel
def _progress(metric: Array, x: Array, centre: Array, last: Array) -> tuple[float, bool]:
    """The energy of the step from the centre to x, and whether it opposes the move from `last`."""
    energy = along = 0.0
    for j in range(x.size):
        step, move = x[j] - centre[j], x[j] - last[j]
        energy += metric[j] * square(step)
        along += metric[j] * (step.real * move.real + step.imag * move.imag)
    return energy, along < 0


class SplitStep(_Step):
    """A few sweeps of splitting, in a metric that is A'A itself or its gain at each frequency."""

    scale, is_exact = 1.0, False

    def __init__(
        self,
        problem: Problem,
        start: Point,
        shape: tuple[int, ...],
        spectrum: metrics.Spectrum | None,
    ) -> None:
        self._problem = problem
        self._terms = terms = problem.within.terms
        if spectrum is None:
            self.knows_gram = True
            gram: Array = problem.derived("gram", problem.design.gram).astype(problem.dtype)
            diagonalise, self.column_energy = exact(gram), float(np.trace(gram).real) / problem.d
        else:
            diagonalise = spectral(spectrum.gains, shape, spectrum.periodic, problem.is_complex)
            self.column_energy = spectrum.mean
        is_costly = spectrum and any(K.is_costly for K, _ in terms)
        self._sweeps = _COSTLY_SWEEPS if is_costly else _SWEEPS
        self.splitting = splitting = Splitting(terms, diagonalise, start.x)
        if np.ptp(start.x) == 0:
            splitting.stiffness *= _CAUTION if spectrum and problem.within.is_composite else 1
            start = problem.at(splitting.jump(start.score))
        self.start, self._steps, self._due = start, 0, 2.0
        if ball := terms[0].within.as_ball:
            # The first threshold is the typical size of a coefficient.
            ones = np.ones((image := splitting.images[0]).size)
            typical = ball.size_of(image) * ball.dual_norm(ones) / (ball.size_of(ones) or 1.0)
            splitting.threshold = typical or float(np.abs(start.x).max()) or 1.0
        self.first_penalty = splitting.stiffness * splitting.threshold

    @property
    def penalty(self) -> float:
        splitting, within = self.splitting, self._terms[0].within
        if within.has_open_size or not within.as_ball:
            return splitting.stiffness * splitting.threshold
        return float(within.dual_norm(splitting.multipliers[0]))

    @penalty.setter
    def penalty(self, value: float) -> None:
        self.splitting.stiffness = value / self.splitting.threshold

    def take(self, centre: Array, score: Array, scale: float, room: float | None) -> Array:
        splitting = self.splitting
        if self._steps >= self._due:
            splitting.rebalance()
            self._due = _REBALANCING * self._steps + 1
        self._steps += 1
        splitting.expand_at(centre, score, scale)
        fall, (transform, first) = 1 / _STEERING, self._terms[0]
        if transform is IDENTITY and first.sum_of_norms:
            # A support that outnumbers the equations drains only under a higher penalty.
            fall = min(max(self.parameters / self._problem.equations, fall), _STEERING)
        low, high = self._limits(splitting.stiffness * splitting.threshold, fall, _STEERING)

        def steer(fall: float, excess: float, slope: float) -> float:
            """One step of Newton's method, in logarithms."""
            wanted = max((room or 0) + fall, 0.0)
            change = math.log(wanted / excess) * excess / slope if wanted and slope else 0.0
            change = min(max(change, -1), 1) if wanted and slope else 1 if wanted else -1
            return min(max(self.penalty * math.exp(change), low), high) / splitting.threshold

        before, self._image = splitting.X, splitting.images[0]
        for _ in range(self._sweeps):
            splitting.sweep(None if room is None else steer)
        metric = splitting.basis.curvature
        self.energy, self._backwards = _progress(metric, splitting.X, splitting.centre, before)
        return splitting.x

    def overshot(self, rise: float) -> bool:
        """Unfinished sweeps can hide an overshoot from the step, but not from the objective."""
        if not (ball := self._terms[0].within.as_ball):
            return self._backwards
        growth = ball.size_of(self.splitting.images[0]) - ball.size_of(self._image)
        return self._backwards or rise / 2 + self.penalty * growth > 0

    @property
    def parameters(self) -> int:
        z, d = self.splitting.z[0], self.splitting.x.size
        return int(np.count_nonzero(z != 0)) * min(d, z.size) // z.size

    def inside(self, point: Point) -> Array | None:
        """The copy of x in a plain ball has the zeros that x only approaches."""
        (transform, within), z = self._terms[0], self.splitting.z[0]
        return restored(self._terms, z if transform is IDENTITY and within.as_ball else point.x)

    def certificate(self, point: Point) -> Certificate | None:
        multipliers = self.splitting.multipliers
        return split_certificate(self._problem, point, multipliers, self.column_energy)
