"""How a loss compares with noise of a known level."""

import math

from meanwidth.models.problem import Problem

# Standard deviations beyond which noise is no explanation: about 3 in 100,000 by chance.
SURPRISING = 4.0
# The largest of d squared Gaussians exceeds 2 log d by this about one time in 20.
_LUCK = 3.7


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
    return 2 * math.log(problem.d) + _LUCK
