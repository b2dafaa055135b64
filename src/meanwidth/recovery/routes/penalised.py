"""A convex loss plus a multiple of the norm of a ball."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from meanwidth.models.duality import gap_is_closed, is_proved
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.routes import convex, general
from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.composite.accelerated_gradient import finish
from meanwidth.solvers.composite.descent import Descent, by_products
from meanwidth.solvers.roles import Refined

# The refiners of the other tables that take a penalty as they take a radius.
_TAKE_PENALTY = (
    "alternating_least_squares",
    "coordinate_descent",
    "block_descent",
    "active_set",
    "swept_newton",
    "newton",
)
# These take it through the proximal map of a plain ball.
_TAKE_PROXIMAL_MAP = ("corrected_gradient", "brief_projected_gradient", "splitting")
_MAX_RADII, _MAX_DESCENTS = 60, 4
# The first ball is solved to this relative gap. The second factor tightens that, at most to the
# third number.
_ROUGH, _TIGHTENING, _FINEST = 1e-5, 0.02, 1e-14


def accelerated_gradient(problem: Problem, start: Point) -> Refined:
    """A `Descent` that holds its penalty, until its certificate covers the radius as well."""
    plain = replace(problem, within=problem.ball.resized(None), penalty=0.0)
    descent = Descent(plain, start.restated(plain))
    descent.step.penalty = problem.penalty
    for _ in range(_MAX_DESCENTS):
        refined, proof = finish(descent).refined, descent.certificate()
        point, bound = refined.point.restated(problem), 0.0
        if proof and proof.slope:
            # At this radius the certificate's loss falls as fast as the penalty rises.
            radius = (proof.level - problem.penalty * proof.length**2 / proof.slope) / proof.slope
            bound = proof.least_loss(max(radius, 0)) + 2 * problem.penalty * max(radius, 0)
        enough = point.loss - bound <= problem.tol * refined.point.loss
        if enough or refined.settled or not refined.converged:
            break
        descent.problem = replace(descent.problem, tol=_TIGHTENING * descent.problem.tol)
    return replace(refined, point=point, bound=bound)


@dataclass(frozen=True)
class _Radii:
    solve: Callable[..., Any]

    def radius_search(self, problem: Problem, start: Point) -> Refined:
        """The secant method on the radius R, until the multiplier of the ball is the penalty.

        The multiplier falls as R grows, so each fit narrows a bracket that keeps the steps safe.
        """
        plain = replace(problem, penalty=0.0, tol=_ROUGH, settles=False)
        ball, point, best, last = problem.ball, start, start, None
        radius, low, high = ball.size_of(start.x), -1.0, ball.size
        for _ in range(_MAX_RADII):
            found = self.solve(plain.resized(radius), point.x, only_start=True, prove=False).best
            point = found.point.restated(problem)
            if gap_is_closed(problem, point):
                return Refined(point, converged=True, ambiguous=found.ambiguous)
            best = min(best, point, key=lambda each: each.loss)
            excess = (found.penalty or ball.multiplier(point.x, point.score)) - problem.penalty
            # A gap fixes the multiplier only to its own square root.
            if excess**2 > plain.tol * problem.penalty**2 and high - low > plain.tol * radius:
                low, high = (radius, high) if excess > 0 else (low, radius)
            else:
                plain, low, high = replace(plain, tol=_TIGHTENING * plain.tol), -1.0, ball.size
            if plain.tol < _FINEST or problem.budget.exhausted():
                return Refined(best, found.converged)
            slope = (problem.penalty + max(excess, 0)) ** 2 / point.loss
            if last and (last[1] - excess) * (radius - last[0]) > 0:
                slope = (last[1] - excess) / (radius - last[0])
            last, radius = (radius, excess), max(radius + excess / slope, 0)
            radius = radius if low < radius < high else (max(low, 0) + high) / 2
        return Refined(best, converged=False)


def _has_proximal_map(applies: Callable[[Problem], bool], problem: Problem) -> bool:
    """A ball whose projection has been overridden has lost its support function, and its map."""
    within = problem.within
    is_plain = within.support_function(problem.zeros()) is not None and not within.is_composite
    return is_plain and bool(within.sum_of_norms or not within.polyhedron) and applies(problem)


def _finished(problem: Problem, refined: Refined) -> bool:
    if refined.settled or is_proved(problem, refined.point.loss, refined.bound):
        return True
    unprovable = problem.within.is_composite
    return refined.converged and (unprovable or gap_is_closed(problem, refined.point))


@cache
def table(solve: Callable[..., Any], is_quadratic: bool) -> Table:
    plain = convex.TABLE if is_quadratic else general.table(solve)
    refiners: list[Any] = [(accelerated_gradient, by_products)]
    for refiner, applies in plain.refiners:
        if refiner.__name__ in _TAKE_PENALTY:
            refiners.append((refiner, applies))
        elif refiner.__name__ in _TAKE_PROXIMAL_MAP:
            refiners.append((refiner, partial(_has_proximal_map, applies)))
    refiners.append((_Radii(solve).radius_search, always))
    return replace(plain, refiners=refiners, polishers=(), finished=_finished)
