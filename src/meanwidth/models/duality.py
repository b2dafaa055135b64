"""Proofs for a convex likelihood over a convex set."""

import math

import numpy as np

from meanwidth.core.arrays import Array, inner, reciprocal, squared_norm
from meanwidth.models.problem import Point, Problem

# A column whose cosine with the residual is below this is orthogonal to it up to rounding.
ORTHOGONAL = 2e-13
# Solvers stop within these shares of the tolerance, so that the next test, on products computed
# afresh, passes too.
_CLOSED, _SMALL = 0.9, 0.8


def rounding_allowance(problem: Problem, loss: float) -> Array:
    """By how much each entry of A' r may be changed and stay exact for a matrix that rounds to A.

    Proofs that use it hold for columns within a relative `ORTHOGONAL` of A's, which is the kind
    of guarantee that QR gives for least squares.
    """
    squared_length = loss if problem.is_quadratic else loss * problem.likelihood.least_information
    return ORTHOGONAL * math.sqrt(squared_length) * problem.design.column_magnitudes


def gap(problem: Problem, x: Array, correlations: Array, loss: float = math.inf) -> float | None:
    """h(g) - <g, x> for the support function h and g = A' r; None if the set has no h.

    A penalty is taken off h, over the ball that holds every point that is better than `loss`.
    """
    if not (penalty := problem.penalty):
        reach = problem.within.support_function(correlations)
        return None if reach is None else float(reach) - inner(correlations, x)
    ball = problem.ball.resized(min(problem.ball.size, loss / (2 * penalty)))
    if ball.is_composite or (reach := ball.support_function(correlations)) is None:
        return None
    if (region := ball.polyhedron) and not problem.is_complex:
        paid = penalty * region.costs
        # An entry whose bounds keep it off zero pays in full.
        least, most = (
            np.where(region.lower > 0, paid, -paid),
            np.where(region.upper < 0, -paid, paid),
        )
        reach = ball.support_function(correlations - np.clip(correlations, least, most))
    else:
        reach = max(reach - penalty * ball.size, 0)
    return reach + penalty * ball.size_of(x) - inner(correlations, x)


def without_rounding(
    problem: Problem, correlations: Array, loss: float, ideal: Array | float = 0.0
) -> Array:
    """A' r with each entry moved towards its ideal value, by no more than its rounding."""
    excess = correlations - ideal
    sizes = np.abs(excess)
    left = np.maximum(sizes - rounding_allowance(problem, loss), 0)
    return ideal + excess * (left * reciprocal(sizes))


def dual_bound(problem: Problem, point: Point) -> float:
    """A lower bound on the loss over the set, with the residual r of a point as the dual vector.

    Every v in the set has <r, y - A v> >= |r|^2 - gap, so by Cauchy-Schwarz its loss is at least
    (|r|^2 - gap)^2 / |r|^2. At the optimum the gap is zero. An unbounded or a huge set magnifies
    the rounding in A' r without limit, so a gap that stays open is measured again without it.
    A solver that knows the exact optimality conditions may already have removed it from the score.
    """
    if (loss := point.loss) <= problem.zero_loss or not problem.likelihood.convex:
        return 0.0
    if (open_gap := gap(problem, point.x, point.score, loss)) is None:
        return _ridge_bound(problem, point)
    if not 2 * open_gap <= _CLOSED * problem.tol * loss:
        cleaned = without_rounding(problem, point.score, loss)
        open_gap = min(open_gap, gap(problem, point.x, cleaned, loss) or 0.0)
    if problem.ridge or not problem.is_quadratic:
        return max(_tangent_bound(problem, point, open_gap), _ridge_bound(problem, point))
    # The gap takes r to be y - A x. A solver's own r has drifted from that by rounding.
    drift = loss + inner(point.score, point.x) - inner(point.residual, problem.y)
    if problem.penalty:
        return _tangent_bound(problem, point, open_gap + drift - problem.charge(point.x))
    return max(loss - max(open_gap + drift, 0.0), 0.0) ** 2 / loss


def _tangent_bound(problem: Problem, point: Point, open_gap: float) -> float:
    """A convex loss lies above its tangent at x, which falls by twice the gap within the set."""
    return max(point.loss - 2 * max(open_gap, 0.0), 0.0)


def _ridge_bound(problem: Problem, point: Point) -> float:
    """The loss lies above its tangent plus ridge |v - x|^2, which one projection minimises.

    The set need not be convex, but its projection must be exact.
    """
    within, ridge, score = problem.within, problem.ridge, point.score
    exact = (within.convex or within.ignores_units) and not within.is_composite
    if not (ridge and exact) or problem.penalty:
        return 0.0
    step = problem.project(point.x + score / ridge) - point.x
    fall = inner(step, 2 * score - ridge * step) + ORTHOGONAL * squared_norm(score) / ridge
    return max(point.loss - fall, 0.0)


def is_proved(problem: Problem, loss: float, bound: float, share: float = 1.0) -> bool:
    """Whether `loss` is optimal, to this share of the tolerance."""
    return loss <= share * problem.zero_loss or loss - bound <= share * problem.tol * loss


def gap_is_closed(problem: Problem, point: Point) -> bool:
    """Whether duality proves the point optimal, with room for rounding in the final risk."""
    return is_proved(problem, point.loss, dual_bound(problem, point), _CLOSED)


def gap_is_small(problem: Problem, loss: float, open_gap: float) -> bool:
    """The same from a gap that an iteration has at hand; the loss can fall by at most twice it."""
    return is_proved(problem, loss, max(loss - 2 * open_gap, 0), _SMALL)
