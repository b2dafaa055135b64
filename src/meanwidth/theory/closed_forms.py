"""Formulas for sparse vectors and the l1 ball, to set beside the computed values."""

import math

from scipy.special import ndtri

from meanwidth.sets import L1Ball, Set, Sparse
from meanwidth.sets.blocks import least_value, tail_square
from meanwidth.sets.draws import mean_largest_magnitude, mean_norm

# The best threshold is about sqrt(2 log d), which stays below this for any d.
_HIGHEST_THRESHOLD = 20


def width_bound(within: Set, d: int, radius: float) -> float | None:
    """A deterministic upper bound on the width."""
    if not 0 < radius < math.inf:
        return None
    if isinstance(within, Sparse):
        count = min(2 * within.known_size, within.largest_size(d))
        squares = float(count + len(within.keep))
        if count:
            threshold = -ndtri(count / (2 * within.largest_size(d)))
            density = math.exp(-(threshold**2) / 2) / math.sqrt(2 * math.pi)
            squares += 2 * within.largest_size(d) * threshold * density
        return radius * math.sqrt(squares)
    if isinstance(within, L1Ball) and within.weights is None and within.known_size < math.inf:
        diameter = 2 * within.known_size
        thresholded = least_value(
            lambda t: diameter * t + radius * (d * tail_square(t)) ** 0.5, _HIGHEST_THRESHOLD
        )
        return float(min(thresholded, diameter * mean_largest_magnitude(d), radius * mean_norm(d)))
    return None


def fixed_point_formula(within: Set, d: int, level: float, power: int) -> float | None:
    """The r at which w(r) = level * r^power, up to a constant factor; power is 1, 2 or 3."""
    if isinstance(within, Sparse):
        s = within.known_size
        complexity = len(within.keep) + (s * math.log(math.e * d / s) if s else 0)
        if complexity == 0 or level == math.inf:
            return 0.0
        if power == 1 or level == 0:
            return 0.0 if math.sqrt(complexity) <= level else math.inf
        return float((math.sqrt(complexity) / level) ** (1 / (power - 1)))
    if isinstance(within, L1Ball) and within.weights is None and 0 < within.known_size < math.inf:
        radius = within.known_size
        return float(radius * _unit_l1_fixed_point(d, level * radius ** (power - 1), power))
    return None


def _unit_l1_fixed_point(d: int, level: float, power: int) -> float:
    if level == 0:
        return math.inf
    if power == 1 and mean_norm(d) <= level:
        return 0.0
    if level > d ** (power / 2):
        return float((math.sqrt(d) / level) ** (1 / (power - 1)))
    # Beyond radius 1 the width stops growing, so the logarithm stops at log(e d).
    logarithm = min(power * math.log(d) - 2 * math.log(level), power * math.log(d)) + 1
    return float((math.sqrt(logarithm) / level) ** (1 / power))
