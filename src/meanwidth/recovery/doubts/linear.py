"""Checks of a fit in the linear model, and in those with a link function."""

import math
from collections.abc import Iterator

from meanwidth.core.results import Check
from meanwidth.models.problem import Problem
from meanwidth.recovery.doubts.completion import enough_entries
from meanwidth.recovery.doubts.error.local import LocalModel
from meanwidth.recovery.doubts.residual import residual_check
from meanwidth.recovery.doubts.uniqueness import uniqueness
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.local_model import quadratic_model
from meanwidth.recovery.noise import luckiest_column, noise_ceiling
from meanwidth.solvers.alternating import completes

# With fewer spare equations, the residual says too little about the noise to test against it.
_LEAST_SPARE = 10
# Pure noise passes as a signal about once in 20 times for each test; this is the normal score.
_DETECTION = 1.64
# A smaller share of y rounds to 0.0%.
_NOTHING = 5e-4


def checks(
    outcome: Outcome, local: LocalModel, imprecise: bool, names: tuple[str, ...] | None
) -> Iterator[Check]:
    """The losses here are the deviances of the problem's own likelihood."""
    problem, loss = outcome.problem, outcome.point.loss
    if completes(problem):
        yield enough_entries(local)
    else:
        yield uniqueness(local, outcome.best.ambiguous, imprecise, names)
    # At low counts the deviance runs high and Pearson's statistic is erratic; either will do.
    yield from loss_checks(problem, loss, min(loss, local.point.loss), local.parameters or 0)


def loss_checks(problem: Problem, loss: float, misfit: float, parameters: int) -> Iterator[Check]:
    """Whether the misfit is small enough to be noise, and the loss too small to be chance."""
    if problem.sigma is not None:
        remedy = "Enlarge the set, or check sigma and look for outliers."
        yield residual_check(problem, misfit, remedy)
    has_spare = problem.equations - parameters >= _LEAST_SPARE
    if problem.null_loss > 0 and (has_spare if problem.sigma is None else problem.sigma):
        yield _detection(problem, loss, parameters)


def _detection(problem: Problem, loss: float, parameters: int) -> Check:
    """Whether y holds more than noise: in total, along the fit, or along any one column."""
    explained = max(1 - loss / problem.null_loss, 0)
    if not (passed := _explains_more_than_noise(problem, loss, parameters)):
        louder = problem.sigma is not None and problem.null_loss > noise_ceiling(problem)
        passed = louder or problem.derived(
            (_a_column_stands_out, problem.likelihood), lambda: _a_column_stands_out(problem)
        )
        if passed and explained < _NOTHING:
            message = "The fit explains none of y, although y holds more than noise."
            return Check("undetectable", False, message, "Enlarge the set, or check A and sigma.")
    share = f"{100 * explained:.2g}%" if passed and explained < _NOTHING else f"{explained:.1%}"
    message = f"The fit explains {share} of y"
    message += "." if passed else ", which is no more than it would of pure noise."
    return Check("undetectable", passed, message, "Take more or less noisy measurements.")


def _explains_more_than_noise(problem: Problem, loss: float, parameters: int) -> bool:
    """Choosing k of d directions explains about k (1 + 2 log(d / k)) variances of pure noise."""
    used = min(parameters or problem.unknowns, problem.unknowns)
    expected = used * (1 + 2 * math.log(problem.unknowns / used))
    by_chance = expected + _DETECTION * math.sqrt(4 * used)
    if problem.sigma:
        return (
            problem.null_loss - loss > by_chance * problem.sigma**2 * problem.n / problem.equations
        )
    # Without sigma, each such variance takes a share 1 / (spare equations) off the residual.
    spare = max(problem.equations - parameters / 2, 1)
    return loss < problem.null_loss * math.exp(-by_chance / spare)


def _a_column_stands_out(problem: Problem) -> bool:
    """A set that is too small explains little even of a clear signal, so ask the data directly."""
    problem = quadratic_model(problem, problem.at(problem.zeros()))
    variance = problem.sigma**2 if problem.sigma else problem.null_loss / problem.n
    return problem.at(problem.zeros()).best_column_gain > variance * luckiest_column(problem)
