"""How a loss compares with noise of a known level."""

import math

from meanwidth.core.results import Check
from meanwidth.models.problem import Problem

# Standard deviations beyond which noise is no explanation: about 3 in 100,000 by chance.
SURPRISING = 4.0


def noise_ceiling(problem: Problem, fitted: int = 0, score: float = SURPRISING) -> float:
    """The largest loss that noise of level sigma explains, once `fitted` parameters are removed.

    It is the chi-square quantile at this normal score, by the Wilson-Hilferty cube.
    """
    assert problem.sigma is not None
    freedom = max(problem.equations - fitted, 1)
    spread = 2 / (9 * freedom)
    quantile = freedom * (1 - spread + score * math.sqrt(spread)) ** 3
    variance = problem.sigma**2 * problem.n / max(problem.equations, 1)
    return quantile * variance + problem.exact_loss


def luckiest_column(problem: Problem) -> float:
    """The noise variances that the best of the columns explains of pure noise, one time in 20."""
    return 2 * math.log(problem.d) + 3.7


def residual_check(problem: Problem, loss: float, remedy: str) -> Check:
    """ "poor_fit" for a known sigma: whether the residual is small enough to be noise."""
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
