"""The smallest ball that explains y to the noise level."""

import math
from dataclasses import replace

from meanwidth.core.arrays import EPSILON, inner
from meanwidth.core.results import Status
from meanwidth.models.duality import is_proved, without_rounding
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.sizes.trials import Trials, resized, small_radius
from meanwidth.sets import Ball
from meanwidth.solvers.convex.onsager import onsager_at_noise_level, passes_messages

_MAX_STEPS = 60
# Far from the answer, a solve with this relative gap tells the next radius well enough.
_LOOSE = 0.1
# After a step of at most this many tolerances, less than half a tolerance is left to go.
_LAST_STEP = 4
# A fit well inside its ball is the best of all once no column explains this share of its loss.
_STATIONARY = 1e-12
# In the phase model, steps grow the radius by at most this factor, and search afresh while the
# residual is above this share of y.
_GROWTH, _LOST = 1.5, 0.1
# There the radius is found to this relative precision, since nothing is proved anyway.
_PHASE_PRECISION = 1e-4


def least_radius(trials: Trials, rows: int) -> Outcome:
    """Newton's method on the radius R, for |r(R)| = rho = sigma * sqrt(rows).

    |r| falls with R at the rate |A'r|_* / |r|, with the dual norm. In the linear model a Newton
    step lands on (<r, y> - rho |r|) / |A'r|_*, which for any r is a lower bound on the least
    radius. The steps therefore rise to it, and the last one proves that it is least.
    """
    problem = trials.problem
    assert problem.sigma is not None
    noise = rows * problem.sigma**2
    if problem.exact_loss > problem.zero_loss:  # single precision is noise too
        noise = max(noise, problem.exact_loss)
    enough = max(noise, problem.zero_loss)
    start, trials.x = trials.x, None
    outcome = trials.solve(0.0, search=False, prove=True)
    if outcome.point.loss <= enough:
        return outcome
    if trials.is_linear:
        return _rise(trials, outcome, noise, enough)
    trials.x = start
    return _rise_and_fall(trials, noise, enough)


def _newton_radius(outcome: Outcome, noise: float) -> float:
    """Where the tangent to |r(R)| meets the noise level; infinite if a larger ball is no better."""
    problem, point = outcome.problem, outcome.point
    assert isinstance(problem.within, Ball)
    slack = problem.within.size_of(point.x) < problem.within.known_size / _GROWTH
    if slack and point.best_column_gain < _STATIONARY * point.loss:
        return math.inf
    downhill = point.downhill
    if not problem.within.is_tight(point.x):
        downhill = without_rounding(problem, downhill, point.loss)
    if not (slope := problem.within.dual_norm(downhill)):
        return math.inf
    return (inner(downhill, point.x) + point.loss - math.sqrt(noise * point.loss)) / slope


def _rise(trials: Trials, outcome: Outcome, noise: float, enough: float) -> Outcome:
    problem = trials.problem
    ball, tol = problem.within, problem.tol
    assert isinstance(ball, Ball)
    if noise and passes_messages(problem) and (guess := onsager_at_noise_level(problem, noise)):
        trials.offer(guess, radius := ball.size_of(guess.x))
        steered = trials.solve(radius, search=False, prove=True)
        if steered.point.loss <= noise and radius <= _newton_radius(steered, noise) * (1 + tol):
            return steered
    least, radius, nudge = 0.0, 0.0, max(tol / 8, EPSILON)
    for _ in range(_MAX_STEPS):
        if math.isinf(landing := _newton_radius(outcome, noise)):
            # No ball reaches the noise level: the smallest that holds the best fit is the answer.
            return trials.solve(ball.size_of(outcome.point.x), search=False, prove=True)
        if problem.budget.exhausted():
            break
        least = max(least, landing)
        step = (least - radius) / least if least else 0.0
        # Exact data are fitted at the bound itself, unless that is too close to tell from it.
        margin = tol / 2 if noise or step <= _LAST_STEP * tol else 0.0
        if least * (1 + margin) > radius * (1 + nudge):
            radius = least * (1 + margin)
        else:  # rounding holds the bound back, so press on without it
            radius, nudge = radius * (1 + nudge), 4 * nudge
        # A gap takes this share of itself off the next bound, which needs only be good to step^2.
        point = outcome.point
        leverage = math.sqrt(noise * point.loss) / (radius * ball.dual_norm(point.downhill))
        gap = min(_LOOSE, max(tol / 8, step**2) / (leverage + step**2 or 1.0))
        outcome = trials.solve(radius, search=False, prove=True, tol=gap)
        if outcome.point.loss <= enough:
            if not is_proved(problem, outcome.point.loss, outcome.bound):
                outcome = trials.solve(radius, search=False, prove=True)
            radius = min(radius, ball.size_of(outcome.point.x))
            status: Status = "stopped" if outcome.status == "stopped" else "local"
            if is_proved(problem, outcome.point.loss, outcome.bound):
                status = "optimal" if radius <= least * (1 + tol) else "local"
            return replace(outcome, problem=resized(problem, radius), status=status)
    return replace(outcome, status="stopped")


def _rise_and_fall(trials: Trials, noise: float, enough: float) -> Outcome:
    """The same steps for the phase model, kept inside a bracket, since they prove nothing there."""
    problem = trials.problem
    ball = problem.within
    assert isinstance(ball, Ball)
    too_small, radius, search = 0.0, _GROWTH * small_radius(problem), True
    fitting: Outcome | None = None
    large_enough, shrink = math.inf, 0.9 * _PHASE_PRECISION
    for _ in range(_MAX_STEPS):
        outcome = trials.solve(radius, search=search)
        point, landing = outcome.point, _newton_radius(outcome, noise)
        if point.loss <= enough:
            fitting, large_enough = outcome, min(radius, ball.size_of(point.x))
        elif ball.size_of(point.x) < radius / _GROWTH and fitting is None:
            return trials.solve(ball.size_of(point.x), search=False)  # no ball does better
        else:
            too_small = radius
        if large_enough * (1 - _PHASE_PRECISION) <= too_small or problem.budget.exhausted():
            break
        search = fitting is None and point.loss > _LOST**2 * problem.null_loss + enough
        if fitting is outcome:  # test whether a slightly smaller ball still fits
            radius = min(landing if noise else math.inf, large_enough * (1 - shrink))
            shrink = min(8 * shrink, 1 - 1 / _GROWTH)
        else:
            radius = min(landing * (1 + _PHASE_PRECISION / 4), _GROWTH * radius)
        if not too_small < radius < large_enough:
            radius = (too_small + large_enough) / 2 if fitting else _GROWTH * too_small
    if fitting is None:
        return replace(outcome, status="stopped")
    trials.x = fitting.point.x
    final = trials.solve(large_enough, search=False)
    return replace(
        final,
        status="local" if final.status == "optimal" else final.status,
        attempts=fitting.attempts,
    )
