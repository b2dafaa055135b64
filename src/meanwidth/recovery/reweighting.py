"""Iteratively reweighted least squares, which lends every fast solver to other likelihoods."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, inner
from meanwidth.models.duality import dual_bound, is_proved
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.local_model import squared_model
from meanwidth.recovery.ridge import solve_with_rows
from meanwidth.recovery.shortlist import promise, scattered, shortlist
from meanwidth.sets import NonNegative, WholeSpace
from meanwidth.solvers.composite.descent import may_settle
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.swept_newton import shortened

_MAX_STEPS = 200
# A large fit has settled once a step gains less than this share of the loss.
_SETTLED = 2e-3
# The first step is solved to this relative gap. Later ones are solved to the second share of what
# the step before gained, and at the end to the third share of the tolerance.
_ROUGH, _OF_GAIN, _OF_TOLERANCE = 1e-2, 1e-2, 0.1
# The share of the information among the weights falls by this factor after each full step, and
# rises by it after a shortened one. It stays above the second number, so that no weight is zero.
_TRUST, _LEAST_EXPECTED = 10.0, 1e-9
# Dual vectors that are tried for a bound, as multiples of the one that a step gives.
_SHRINKAGES = (1.0, 1 - 1e-8)
# The loss falls for ever if it is still lower this many last steps further on, when that step has
# moved some z by the second number.
_FAR, _LONG_STEP = 10.0, 0.1
# Over an l1 ball, a step uses no fewer columns than this.
_FIRST_COLUMNS = 32


@dataclass(frozen=True)
class Reweighting:
    """The solvers that hand a weighted squared error over the same set to the driver `solve`."""

    solve: Callable[..., Any]

    def least_squares(self, problem: Problem) -> Iterator[Array]:
        """A whole search on the squared error at the likelihood's first guess."""
        likelihood = problem.likelihood
        if problem.model.phaseless:
            model = squared_model(problem.observing(sigma=None), problem.y, likelihood.weights)
        else:
            model = squared_model(
                problem, *likelihood.working_response(likelihood.first_guess(), 0)
            )
        tol = _ROUGH if problem.is_convex or problem.model.phaseless else problem.tol
        yield self.solve(
            replace(model.problem, tol=tol, settles=problem.settles), prove=False
        ).point.x

    def newton(self, problem: Problem, start: Point) -> Refined:
        """The proximal Newton method of Lee, Sun and Saunders (2014), for a convex problem.

        A step minimises sum_i w_i (t_i - z_i)^2 over the set, for the working response t and the
        curvatures w. It is halved until the loss falls. The weighted residual u = w (t - z) of the
        step is a dual vector, so the proof of each step is also a proof for the true loss.
        """
        likelihood, point, gain, expected = problem.likelihood, start, math.inf, 1.0
        offset, bound = likelihood.offset(start.z), 0.0
        unbounded = problem.within.unbounded_part(np.ones(problem.d)) is not None
        for _ in range(_MAX_STEPS):
            target, weights = likelihood.working_response(point.z, offset, expected)
            finest = _OF_TOLERANCE * problem.tol * point.loss
            enough = max(_OF_GAIN * min(gain, point.loss), finest)
            part, columns = shortlist(problem, promise(problem, point), _FIRST_COLUMNS)
            start = Point(part, point.x[columns], point.z)
            x, step_gap, ambiguous = self._step(part, start, target, weights, enough)
            reached = Point(problem, scattered(problem, columns, x), part.forward(x))
            before, (point, offset, share) = point, shortened(problem, point, offset, reached)
            if part is problem and not (problem.ridge or problem.penalty):
                bound = max(bound, _step_bound(problem, reached.z, target, weights, step_gap))
            else:  # The next working set needs the scores anyway.
                bound = max(bound, dual_bound(problem, point))
            if before.loss > 2 * point.loss and (far := _further(problem, before, point)):
                point, offset = far, likelihood.offset(far.z)
            gain = before.loss - point.loss
            expected = expected / _TRUST if share == 1 else expected * _TRUST
            expected = min(max(expected, _LEAST_EXPECTED), 1.0)

            if may_settle(problem) and max(gain, problem.exact_loss) <= _SETTLED * point.loss:
                return Refined(point, True, bound=bound, settled=True)
            # Over an unbounded set the last gain must be small too, which shows a divergence.
            slowed = gain <= problem.tol * point.loss or point.loss <= problem.zero_loss
            proved = is_proved(problem, point.loss, bound, 1 - _OF_TOLERANCE)
            stalled = enough == finest and gain <= problem.loss_rounding(point.loss) * _OF_GAIN
            if stalled or (proved and (slowed or not unbounded)):
                diverges = bool(_further(problem, before, point))
                return Refined(point, True, ambiguous=ambiguous, diverges=diverges, bound=bound)
            if problem.budget.exhausted():
                break
        return Refined(point, converged=False, bound=bound)

    def newton_exchange(self, problem: Problem, start: Point) -> Refined:
        """Fit a support exactly, search the squared model there for a better one, and repeat."""
        best = self._refitted(problem, start.x)
        for _ in range(_MAX_STEPS):
            if best.diverges or problem.budget.exhausted():
                break
            point, likelihood = best.point, problem.likelihood
            working = likelihood.working_response(point.z, likelihood.offset(point.z))
            model = squared_model(problem, *working).problem
            found = self.solve(model, point.x, only_start=True, prove=False).best
            problem.workspace.release(model.design)
            best = replace(best, ambiguous=found.ambiguous)
            if np.array_equal(found.point.x != 0, point.x != 0):
                break
            if (trial := self._refitted(problem, found.point.x)).point.loss >= point.loss:
                break
            best = trial
        return best

    def ridge_descent(self, problem: Problem, start: Point) -> Refined:
        """Gradient steps that see the ridge as more rows of A."""
        return solve_with_rows(self.solve, problem, start, only_start=True, prove=False).best

    def _step(
        self, problem: Problem, point: Point, target: Array, weights: Array, enough: float
    ) -> tuple[Array, float, bool]:
        """The step's x, solved to within `enough`, its duality gap, and whether it is ambiguous."""
        posed = squared_model(problem, target, weights)
        misfit = _weighted_misfit(problem, point.z, target, weights)
        size = inner(misfit, target - point.z) or 1.0
        model = replace(posed.problem, tol=min(enough / abs(size), _ROUGH), settles=problem.settles)
        outcome = self.solve(model, point.x, only_start=True)
        problem.workspace.release(model.design)
        loss, bound = outcome.point.loss, outcome.bound
        gap = max(loss - math.sqrt(loss * bound), 0) / posed.gain**2 if bound else math.inf
        return outcome.point.x, gap, outcome.best.ambiguous

    def _refitted(self, problem: Problem, x: Array) -> Refined:
        """The best signal with the support of x."""
        support = np.flatnonzero(x)
        if not support.size:
            return Refined(problem.at(x), converged=True)
        if bounded := problem.within.bounded_count:
            within = bounded.on_support(support, problem.d)
        else:
            within = NonNegative() if problem.column_count.nonnegative else WholeSpace()
        part = replace(problem, design=problem.design.take_columns(support), within=within)
        found = self.newton(part, part.at(x[support]))
        point = Point(problem, scattered(problem, support, found.point.x), found.point.z)
        return replace(found, point=point, bound=0.0)


def _weighted_misfit(problem: Problem, z: Array, target: Array, weights: Array) -> Array:
    """w (t - z), after any intercept has been fitted to t - z."""
    misfit = target - z
    if problem.likelihood.intercept:
        misfit -= inner(weights, misfit) / weights.sum()
    return weights * misfit


def _step_bound(problem: Problem, z: Array, target: Array, weights: Array, gap: float) -> float:
    """Every z' that the set reaches has <u, z' - z> <= gap, and the loss lies above its tangent."""
    likelihood, dual = problem.likelihood, _weighted_misfit(problem, z, target, weights)
    used = likelihood.row_weights > 0
    for share in _SHRINKAGES if math.isfinite(gap) else ():
        scores = share * dual / np.where(used, likelihood.row_weights, 1)
        if (touching := likelihood.conjugate(scores)) is None:
            break
        if np.isfinite(touching := np.where(used, touching, z)).all():
            rise = inner(dual, likelihood.centred(touching - z))
            return float(likelihood.row_losses(touching, 0).sum()) + 2 * share * (rise - gap)
    return 0.0


def _further(problem: Problem, before: Point, point: Point) -> Point | None:
    """A better point of the set far beyond a long step. At the end it shows a divergence."""
    change = point.z - before.z
    if problem.ridge or np.abs(problem.likelihood.centred(change)).max() <= _LONG_STEP:
        return None
    far = Point(problem, point.x + _FAR * (point.x - before.x), point.z + _FAR * change)
    is_inside = problem.within.holds(far.x, problem.design.signal_shape)
    return far if is_inside and far.loss < point.loss else None
