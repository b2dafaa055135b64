"""The tests by which a search over supports decides that it may stop."""

import math

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem

# A column is firm if its best swap costs this many times the noise gain.
FIRM_MARGIN = 2.0
# A swap is a tie if it costs below this share of its drop, and the drop above this share of |y|^2.
_TIE = 1e-9
# Longer searches pay once the share of weak columns times their overlap with others exceeds this.
_ENTANGLED = 0.2
# With so few columns a longer search costs next to nothing.
_FEW_COLUMNS = 128
# A problem is crowded below this many measurements for each nonzero entry and each nat of entropy
# in the support. Greedy searches start to miss exact signals at about half as many.
_ROOMY = 4 / 3


def noise_gain(problem: Problem, loss: float, size: int) -> float:
    """The noise variance times log d; the luckiest useless column gains about twice as much."""
    return loss / max(problem.n - size, 1) * math.log(problem.d)


def support_share(problem: Problem) -> float:
    """The share of the entries, or of the groups, that may be nonzero."""
    size, group_of, *_ = problem.column_count
    return size / (problem.d if group_of is None else int(group_of.max()) + 1)


def is_crowded(problem: Problem) -> bool:
    """Whether there are few measurements for the size and the entropy of a support."""
    share = support_share(problem)
    entropy = problem.column_count.size * math.log(math.e / share) if share else 0.0
    return problem.n < _ROOMY * (share * problem.d + entropy)


def is_tied(problem: Problem, rises: Array, costs: Array) -> bool:
    """Whether a swap moves x a long way at no cost, from each best swap's rise and drop's cost."""
    return bool(((rises <= _TIE * costs) & (costs > _TIE * problem.null_loss)).any())


def is_decisive(problem: Problem, loss: float, size: int, rises: Array, overlap: float) -> bool:
    """Whether a longer search is unlikely to do better than a support that no swap improves.

    Args:
        size: The number of columns in the support.
        rises: For each of them or each of their groups, the least rise in the loss from a swap.
        overlap: The mean share of a rival column that lies in the span of the support.
    """
    if not (weak := np.count_nonzero(rises < FIRM_MARGIN * noise_gain(problem, loss, size))):
        return True
    sigma = problem.sigma
    unexplained = sigma is not None and loss > 2 * problem.n * sigma**2 + problem.exact_loss
    if unexplained or problem.certify or problem.d <= _FEW_COLUMNS or is_crowded(problem):
        return False
    return bool(weak / rises.size * overlap < _ENTANGLED)
