"""Where a decreasing function of a positive number changes sign."""

import math
from collections.abc import Callable

# Radii are sought between 1e-139 and 1e139, so that their squares stay finite.
_LARGEST_LOG = 320
_FIRST_STEP, _LONGEST_STEP = 0.25, 8.0
_TOLERANCE = 1e-10


def crossing(ratio: Callable[[float], float], guess: float = 1.0) -> float:
    """inf {x > 0 : ratio(x) <= 1} for a nonincreasing ratio; it may be 0 or infinite.

    The ratios of the theory are close to powers of x, so the search runs on logarithms.
    """

    def excess(log_x: float) -> float:
        return math.log(min(max(ratio(math.exp(log_x)), 1e-300), 1e300))

    old = math.log(guess)
    old_excess = excess(old)
    step = _FIRST_STEP if old_excess > 0 else -_FIRST_STEP
    while ((new_excess := excess(new := old + step)) > 0) == (old_excess > 0):
        if abs(new) > _LARGEST_LOG - _LONGEST_STEP:
            return math.inf if step > 0 else 0.0
        old, old_excess = new, new_excess
        step = math.copysign(min(2 * abs(step), _LONGEST_STEP), step)

    # False position with the Illinois rule: an end that stays put has its value halved.
    while abs(new - old) > _TOLERANCE and abs(new_excess) > _TOLERANCE:
        middle = new - new_excess * (new - old) / (new_excess - old_excess)
        middle_excess = excess(middle)
        if (middle_excess > 0) == (new_excess > 0):
            old_excess /= 2
        else:
            old, old_excess = new, new_excess
        new, new_excess = middle, middle_excess
    return math.exp(new)
