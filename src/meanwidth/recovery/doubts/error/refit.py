"""The error from one more fit, to disturbed data. It asks nothing of the set or the design."""

import copy
import math
from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_modulus
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.doubts.error.local import LocalModel
from meanwidth.recovery.driver import solve
from meanwidth.solvers.convex.working_set import known_summary

# A fit that absorbs this share of any noise would fit any y, and tells little of the signal.
_MOST_USED = 0.96
# The added noise has at least this share of the mean square of y, to stand above a solver's error.
_LEAST_NOISE = 1e-8
# The refit needs only a digit or two of its change, and stops at this relative gap.
_TOLERANCE = 1e-2


def refined_aside(problem: Problem, start: Array) -> Point | None:
    """The local minimum from this start, unseen by the user's callback; None if time runs out."""
    from meanwidth.solvers.composite.accelerated_gradient import first_response
    from meanwidth.solvers.composite.descent import by_products, may_settle

    budget = copy.copy(problem.budget)
    budget.watcher = None
    if budget.exhausted():
        return None
    if by_products(problem) and may_settle(settling := replace(problem, settles=True)):
        return first_response(aside := replace(settling, budget=budget), aside.at(start))
    outcome = solve(replace(problem, budget=budget), start, only_start=True, prove=False)
    return None if budget.cut_short else outcome.point


def refit_error(local: LocalModel) -> Array:
    """Each entry's squared error in unit coordinates, from how the fit follows added noise.

    The share of that noise which the fit absorbs estimates its degrees of freedom k, as in Ramani,
    Blu and Unser (2008). The change in x is then scaled to a noise variance of loss / (N - k).
    """
    problem, point, equations = local.problem, local.point, max(local.equations, 1)
    if not problem.null_loss or not local.signal:
        return np.zeros(problem.d)
    if local.within.is_euclidean_ball and problem.unknowns > equations:
        # This set favours no direction, so the unmeasured ones hold as much signal as the others.
        return np.full(problem.d, local.signal * (problem.unknowns / equations - 1) / problem.d)
    if small := known_summary(problem):  # Noise on all the rows would need another summary.
        problem, point = small, small.at(point.x)
    level = max(local.misfit, _LEAST_NOISE * problem.null_loss) / equations
    level = max(level, local.known_noise)
    noise = np.random.default_rng(0).choice([-1.0, 1.0], problem.y.view(float).size)
    noise = problem.likelihood.centred(math.sqrt(level) * noise.view(problem.y.dtype))
    disturbed = problem.observing(y=problem.y + noise)
    if not local.is_unbiased:  # Plain least squares meets its worst directions last.
        disturbed = replace(disturbed, tol=max(problem.tol, _TOLERANCE))
    if (other := refined_aside(disturbed, point.x)) is None:
        # Orthogonal columns would turn the residual into an error of its own size.
        return np.full(problem.d, level * equations / problem.d)
    absorbed = inner(noise, noise + point.residual - other.residual) / level
    if absorbed > _MOST_USED * equations and problem.unknowns > equations:
        return squared_modulus(point.x * local.scales) / 2
    growth = max(local.misfit / max(equations - absorbed, 1), local.known_noise) / level
    change = problem.model.aligned(other.x, point.x) - point.x
    # A set that is too small shows as a gain from stretching x.
    shrinkage = problem.best_step(point.z, point.z) * point.x
    squares = (growth * squared_modulus(change) + squared_modulus(shrinkage)) * local.scales**2
    smooths = local.binds or (problem.is_convex and problem.sigma is not None)
    if smooths and not local.is_unbiased and problem.unknowns >= equations:
        # What a new row would miss beyond the noise is signal that the set has smoothed away.
        missed = local.misfit / max(1 - absorbed / equations, 1 - _MOST_USED) ** 2
        noise_loss = local.misfit if problem.sigma is None else local.known_noise * equations
        squares += max(missed - noise_loss - squares.sum(), 0) / problem.d
    return squares
