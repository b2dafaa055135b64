"""The one loop for fits that have only products with A, or a set with several terms."""

import math
from collections import deque

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.core.jit import kernel, square
from meanwidth.models.problem import Point, Problem
from meanwidth.sets.transforms import FACTORABLE
from meanwidth.solvers.composite.certificate import Certificate
from meanwidth.solvers.composite.steps import step_for

# With fewer unknowns, a proof over a plain set is cheap enough to be the default.
_LARGE = 2**12
# L falls by at most this factor in a step.
_EASING = 0.9
# A residual that changes by less than this share of y tells nothing about the curvature.
_ROUNDING = 1e-12
# The loss, and the norm of x, are on target within this share.
ON_TARGET = 0.02
# A movement of x below this share of the noise in it no longer matters.
_PRECISION = 0.3
# An iterate is compared with the one at this share of the steps so far. Iterates are kept for that
# each time the steps grow by the second factor.
_LOOKBACK, _KEEPING = 0.8, 1.06
# Looser tolerances all take the same steps as this one, and so can only end sooner.
_LOOSEST = 1e-3
# For data that are exact or nearly so, the penalty stops falling at this share of its first value,
# and the residual is added back to y once in this many steps.
_EXACT_PENALTY, _SHIFT_PERIOD = 0.02, 5
# The fit is waiting if its loss has changed by less than this factor in that time.
# The penalty may then fall to the second share of its first value; below it the proof is rounding.
_WAITING, _LOWEST = 2.0, 1e-5
# Until a bound shows otherwise, data count as exact once the loss is below this share of |y|^2.
_SEEMS_EXACT = 1e-8


def may_settle(problem: Problem) -> bool:
    """Whether the fit may end at the precision that its noise allows, without a proof."""
    if not problem.settles or problem.sigma == 0 or problem.within.is_subspace:
        return False
    if problem.within.is_composite:
        return problem.d > FACTORABLE
    if (problem.within.nuclear_shape or problem.within.factor_shape) and problem.design.sampling:
        return False  # A completion works on the factors, and settles by its own rule.
    return problem.d >= _LARGE and not problem.design.explicit


def by_products(problem: Problem) -> bool:
    """Whether a `Descent` is the first choice for this problem."""
    within = problem.within
    is_sparse = within.as_ball and within.sum_of_norms and not problem.design.explicit
    return problem.is_quadratic and bool(within.is_composite or is_sparse or may_settle(problem))


class Descent:
    """FISTA (Beck and Teboulle, 2009) with adaptive restarts (O'Donoghue and Candes, 2015).

    Each step takes two products, and minimises a model of the loss over the set. The model's
    curvature follows that which the last step met. If the ball has no radius, then each step
    picks the penalty at which the model meets `noise`, or keeps `step.penalty` if that is None.
    These changes have no proof of convergence, but certificates hold whatever they do.

    Exact data would drive the penalty to zero, where nothing is shrunk any more. They are fitted
    by the Bregman iteration of Osher, Burger, Goldfarb, Xu and Yin (2005) instead, which keeps the
    penalty and adds the residual back to y. A little noise is allowed for by adding less.

    Attributes:
        least_noise: A loss that the noise is known to reach, even if the fit leaves less.
        movement: How far x has moved in the last fifth of the steps.
        loss_change: The relative change of the loss over the same steps.
    """

    def __init__(self, problem: Problem, start: Point, noise: float | None = None) -> None:
        self.problem, self.noise, self.settles = problem, noise, may_settle(problem)
        self.step = step_for(problem, start, self.settles)
        self.point, self._scale = self.step.start, self.step.scale
        self._before, self.least_noise = self.point, 0.0
        self._shifted_loss = math.inf
        self._shift: tuple[Array, Array] | None = None
        self._may_shift = not (problem.within.has_open_size or problem.sigma or self.step.is_exact)
        if noise is not None:
            could_stall = noise <= problem.exact_loss or not self.step.is_exact
            self._may_shift = could_stall and not self.step.knows_gram
        self.restart()

    def restart(self) -> None:
        """Forget the momentum and the past iterates, as after a change of the penalty."""
        self.steps, self._momentum = 0, 1.0
        self._past = deque([(0, self.point.x, self.point.loss)])
        self.movement = self.loss_change = math.inf

    def rule_out_exact_data(self) -> None:
        if self.noise is None:
            self._may_shift, self._shift = False, None

    def advance(self) -> None:
        problem, step, now, before = self.problem, self.step, self.point, self._before
        momentum = (1 + math.sqrt(1 + 4 * self._momentum**2)) / 2
        share = (self._momentum - 1) / momentum

        def ahead(a: Array, b: Array) -> Array:
            return _beyond(a, b, share) if share else a

        residual, score = ahead(now.residual, before.residual), ahead(now.score, before.score)
        room = None
        if shift := self._updated_shift():
            score = score + shift[1]
        elif self.noise is not None:
            room = self._aim(self.noise) - squared_norm(residual)
        point = problem.at(step.take(ahead(now.x, before.x), score, self._scale, room))

        change = _squared_distance(point.residual, residual)
        is_telling = change > _ROUNDING**2 * problem.null_loss and step.energy
        curvature = change / step.energy if is_telling else self._scale
        rise = point.loss - now.loss
        rise += 2 * inner(shift[0], point.residual - now.residual) if shift else 0
        self._momentum = 1.0 if step.overshot(rise) else momentum
        self._scale = max(_EASING * self._scale, curvature)
        self._before, self.point = now, point
        self._record(point)

    def _record(self, point: Point) -> None:
        self.steps += 1
        while len(self._past) > 1 and self._past[1][0] <= _LOOKBACK * self.steps:
            self._past.popleft()
        _, x, loss = self._past[0]
        self.movement = math.sqrt(_squared_distance(point.x, x))
        self.loss_change = abs(point.loss - loss) / (max(point.loss, self.least_noise) or 1.0)
        if self.steps >= _KEEPING * self._past[-1][0]:
            self._past.append((self.steps, point.x, point.loss))
        self.problem.budget.show(self.problem, point.x, point.loss)

    def _updated_shift(self) -> tuple[Array, Array] | None:
        """What has been added to y, and its product with A'."""
        problem, step, point = self.problem, self.step, self.point
        if self._may_shift and self._shift is None:
            begins = point.loss <= _SEEMS_EXACT * problem.null_loss
            if self.noise is not None:
                begins = step.penalty <= _EXACT_PENALTY * step.first_penalty
                begins = begins and point.loss > (1 + ON_TARGET) * self.noise
            if begins:
                self._shift = np.zeros_like(point.residual), np.zeros_like(point.score)
        elif self._shift and self.steps % _SHIFT_PERIOD == 0:
            total, noise = self._shift[0] + point.residual, self.noise or 0.0
            aim = self._aim(noise) if noise > problem.exact_loss else 0.0
            kept = 1 - math.sqrt(aim / (squared_norm(total) or math.inf))
            kept *= self._eased() if not aim else 1
            self._shift = (
                (kept * total, kept * (self._shift[1] + point.score)) if kept > 0 else None
            )
        return self._shift

    def _eased(self) -> float:
        """Lower the penalty if the fit waits for entries far below it, and return the factor.

        Scaling the shift alike keeps the dual vector, and the entries then come in at once.
        """
        step, before, self._shifted_loss = self.step, self._shifted_loss, self.point.loss
        waits = before / _WAITING < self.point.loss < before * _WAITING
        if not (waits and step.is_exact and self.noise is not None):
            return 1.0
        wanted = max(self.problem.ball.dual_norm(self.point.score), _LOWEST * step.first_penalty)
        factor = min(wanted / step.penalty, 1.0)
        step.penalty *= factor
        return factor

    @property
    def penalty(self) -> float:
        """The factor of the norm for y itself. A shift along the residual lessens it."""
        if not self._shift:
            return self.step.penalty
        shifted = squared_norm(self._shift[0] + self.point.residual)
        return self.step.penalty * math.sqrt(self.point.loss / (shifted or math.inf))

    def _aim(self, noise: float) -> float:
        """A loss below the noise, by as much as adds an eighth of the tolerance to the radius."""
        if self.settles:
            return noise
        worth = self.penalty * self.problem.ball.size_of(self.point.x)
        return noise - min(min(self.problem.tol, _LOOSEST) / 4 * worth, noise / 2)

    def is_settled(self) -> bool:
        """Whether x moves by little beside sigma * sqrt(parameters) / |column|, its own noise."""
        step = self.step
        if self.loss_change > ON_TARGET:
            return False
        share = min(max(step.parameters, 1) / self.problem.n, 1.0)
        noise = max(self.point.loss, self.least_noise)
        spread = math.sqrt(noise * share / (abs(step.column_energy) or math.inf))
        return self.movement <= _PRECISION * spread

    def feasible(self) -> Point | None:
        """A point of the set near the iterate, if one is at hand."""
        x = self.step.inside(self.point)
        return self.point if x is self.point.x else None if x is None else self.problem.at(x)

    def certificate(self) -> Certificate | None:
        point = self.point
        if self._shift:
            point = Point(self.problem, point.x, residual=point.residual + self._shift[0])
            point.score = self.point.score + self._shift[1]
        return self.step.certificate(point)


@kernel
def _beyond(now: Array, before: Array, share: float) -> Array:
    ahead = np.empty_like(now)
    for j in range(now.size):
        ahead[j] = now[j] + share * (now[j] - before[j])
    return ahead


@kernel
def _squared_distance(u: Array, v: Array) -> float:
    total = 0.0
    for j in range(u.size):
        total += square(u[j] - v[j])
    return total
