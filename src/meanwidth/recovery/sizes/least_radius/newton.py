"""Newton's method on the radius. In the linear model, each step proves a lower bound on it."""

import math
from dataclasses import replace

from meanwidth.core.arrays import EPSILON, Array, inner
from meanwidth.models.duality import without_rounding
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.sizes.trials import Trials

MAX_STEPS = 60
# A fit is well inside its ball below this share of the radius. It is then the best of all once no
# column explains the second share of its loss.
WELL_INSIDE, _STATIONARY = 2 / 3, 1e-12
# Far from the answer, a solve with this relative gap tells the next radius well enough.
_LOOSE = 0.1
# After a step of at most this many tolerances, less than half a tolerance is left to go.
_LAST_STEP = 4
# No solve needs to be finer than this share of the tolerance.
_FINEST = 1 / 8
# Where rounding stalls the bound, the radius is nudged on, by this much more each time.
_NUDGE_GROWTH = 4


def newton_radius(outcome: Outcome, noise: float) -> float:
    """Where the tangent to |r(R)| meets the noise level; infinite if a larger ball is no better."""
    problem, point = outcome.problem, outcome.point
    slack = problem.ball.size_of(point.x) < WELL_INSIDE * problem.ball.known_size
    if slack and point.best_column_gain < _STATIONARY * point.loss:
        return math.inf

    def landing(score: Array) -> float:
        slope = problem.ball.multiplier(point.x, score)
        above = inner(score, point.x) + point.loss - math.sqrt(noise * point.loss)
        return above / slope if slope else math.inf

    # Each is a lower bound. The second holds where large columns drown the slope in rounding.
    return max(landing(point.score), landing(without_rounding(problem, point.score, point.loss)))


def rise(trials: Trials, outcome: Outcome, noise: float, enough: float) -> Outcome:
    problem = trials.problem
    ball, tol = problem.ball, problem.tol
    least = radius = 0.0
    nudge = first_nudge = max(_FINEST * tol, EPSILON)
    for _ in range(MAX_STEPS):
        if math.isinf(landing := newton_radius(outcome, noise)):
            # No ball reaches the noise level: the smallest that holds the best fit is the answer.
            return trials.solve(ball.size_of(outcome.point.x), search=False, prove=True)
        if problem.budget.exhausted():
            break
        least = max(least, landing)
        step = (least - radius) / least if least else 0.0
        # Exact data are fitted at the bound itself, unless that is too close to tell from it.
        margin = tol / 2 if noise or step <= _LAST_STEP * tol else 0.0
        if least * (1 + margin) > radius * (1 + nudge):
            radius, nudge = least * (1 + margin), first_nudge
        else:
            # Rounding holds the bound back, so press on without it.
            radius, nudge = radius * (1 + nudge), _NUDGE_GROWTH * nudge
        # A gap takes this share of itself off the next bound, which needs only be good to step^2.
        point = outcome.point
        leverage = math.sqrt(noise * point.loss) / (radius * ball.dual_norm(point.score))
        gap = min(_LOOSE, max(_FINEST * tol, step**2) / (leverage + step**2 or 1.0))
        outcome = trials.solve(radius, search=False, prove=True, tol=gap)
        if outcome.point.loss <= enough:
            if not replace(outcome, problem=problem).is_proved:
                outcome = trials.solve(radius, search=False, prove=True)
            radius = min(radius, ball.size_of(outcome.point.x))
            if noise and math.isfinite(landing := newton_radius(outcome, noise)):
                least = max(least, landing)
            is_least = radius <= least * (1 + tol)
            return replace(outcome, problem=problem.resized(radius), size_is_proved=is_least)
    return replace(outcome, stopped=True, size_is_proved=False)
