"""The check that both models make of a residual, when the noise level is known."""

import math

from meanwidth.core.results import Check
from meanwidth.models.problem import Problem
from meanwidth.recovery.noise import noise_ceiling


def residual_check(problem: Problem, loss: float, remedy: str) -> Check:
    """Whether the residual is small enough to be noise."""
    assert problem.sigma is not None
    passed = loss <= noise_ceiling(problem)
    level = math.sqrt(loss / max(problem.n, 1))
    if problem.sigma:
        message = f"The residual is {level / problem.sigma:.3g} times the noise level."
    elif passed:
        message = "The data are fitted exactly."
    else:
        share = math.sqrt(loss / (problem.null_loss or loss))
        message = f"The data are said to be exact, but the residual is {share:.2g} of y."
    return Check("poor_fit", passed, message, remedy)
