"""Checks of a fit in the linear model."""

import math
from collections.abc import Iterator

from meanwidth.core.results import Check
from meanwidth.models.problem import Problem
from meanwidth.recovery.doubts.residual import residual_check
from meanwidth.recovery.doubts.uniqueness import free_parameters, uniqueness
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.noise import luckiest_column, noise_ceiling

# With fewer spare equations, the residual says too little about the noise to test against it.
_LEAST_SPARE = 10
# Pure noise passes as a signal about once in 20 times for each test; this is the normal score.
_DETECTION = 1.64


def checks(outcome: Outcome) -> Iterator[Check]:
    problem, point = outcome.problem, outcome.point
    parameters = free_parameters(problem, point)
    yield uniqueness(outcome, parameters)
    if problem.sigma is not None:
        remedy = "Enlarge the set, or check sigma and look for outliers."
        yield residual_check(problem, point.loss, remedy)
    spare = problem.equations - (parameters or 0)
    if problem.null_loss > 0 and (
        problem.sigma or (problem.sigma is None and spare >= _LEAST_SPARE)
    ):
        yield _detection(outcome, parameters)


def _detection(outcome: Outcome, parameters: int | None) -> Check:
    """Whether y holds more than noise: in total, along the fit, or along any one column."""
    problem = outcome.problem
    louder = problem.sigma is not None and problem.null_loss > noise_ceiling(problem)
    passed = (
        louder or _explains_more_than_noise(outcome, parameters) or _a_column_stands_out(problem)
    )
    explained = max(1 - outcome.point.loss / problem.null_loss, 0)
    message = f"The fit explains {explained:.1%} of y"
    message += "." if passed else ", which is no more than it would of pure noise."
    return Check("undetectable", passed, message, "Take more or less noisy measurements.")


def _explains_more_than_noise(outcome: Outcome, parameters: int | None) -> bool:
    """Choosing k of d directions explains about k (1 + 2 log(d / k)) variances of pure noise."""
    problem, loss = outcome.problem, outcome.point.loss
    used = min(parameters or problem.unknowns, problem.unknowns)
    expected = used * (1 + 2 * math.log(problem.unknowns / used))
    by_chance = expected + _DETECTION * math.sqrt(4 * used)
    if problem.sigma:
        return (
            problem.null_loss - loss > by_chance * problem.sigma**2 * problem.n / problem.equations
        )
    # Without sigma, each such variance takes a share 1 / (spare equations) off the residual.
    spare = max(problem.equations - (parameters or 0) / 2, 1)
    return loss < problem.null_loss * math.exp(-by_chance / spare)


def _a_column_stands_out(problem: Problem) -> bool:
    """A set that is too small explains little even of a clear signal, so ask the data directly."""
    variance = problem.sigma**2 if problem.sigma else problem.null_loss / problem.n
    return problem.at(problem.zeros()).best_column_gain > variance * luckiest_column(problem)
