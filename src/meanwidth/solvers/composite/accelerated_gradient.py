"""When a descent ends: at a proof, once it has settled, or when it makes no more progress."""

import math
from dataclasses import replace
from typing import NamedTuple

from meanwidth.core.arrays import EPSILON, squared_norm
from meanwidth.models.duality import is_proved
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.composite.certificate import plain_certificate
from meanwidth.solvers.composite.descent import ON_TARGET, Descent
from meanwidth.solvers.roles import Refined

_MAX_STEPS, _RESPONSE_STEPS = 10_000, 3
# A test that costs more than a step is made each time the steps grow by this factor.
_SPACING = 1.15
# The search gives up when the gap has not halved for this many steps, and for as many again as
# came before. It has still converged if x then moves by less than the second share of its norm.
_PATIENCE, _STEADY = 300, 1e-4
# An x that moves by less than this share of its norm has stopped.
_STILL = 1e-12
# The gate recomputes the loss, so a proof leaves it some of the tolerance.
_OF_TOLERANCE = 0.9
# A penalty this far from its first value has run off. The loss is given so many steps to follow.
_NO_PENALTY, _TIME_TO_FOLLOW = 1e-7, 100


class Ending(NamedTuple):
    """A point of the set, with what is known of it.

    Attributes:
        gap: In units of the tolerance. Given a noise level, it covers the radius as well.
        misses_noise: Whether the noise level lies outside the losses of all the balls.
    """

    refined: Refined
    gap: float = math.inf
    misses_noise: bool = False


def accelerated_gradient(problem: Problem, start: Point) -> Refined:
    """Run a `Descent` from the start, unless that is optimal already."""
    if start.loss <= problem.zero_loss:
        return Refined(start, converged=True)
    proof = None if problem.within.is_composite else plain_certificate(problem, start)
    if proof and is_proved(problem, start.loss, proof.least_loss(0), _OF_TOLERANCE):
        return Refined(start, converged=True, bound=proof.least_loss(0))
    return finish(Descent(problem, start)).refined


def first_response(problem: Problem, start: Point) -> Point:
    """Where a few steps lead from the fit to slightly different data; not quite into the set."""
    descent = Descent(problem, start)
    for _ in range(_RESPONSE_STEPS):
        descent.advance()
    return descent.point


def finish(descent: Descent) -> Ending:
    """Advance until the end. The steps do not depend on a tolerance, except through their aim."""
    problem, is_costly = descent.problem, not descent.step.is_exact
    next_proof = next_look = 0.0
    least_gap, last_gain = math.inf, 0
    while True:
        descent.advance()
        steps, size = descent.steps, math.sqrt(squared_norm(descent.point.x))
        waited = steps > last_gain + max(_PATIENCE, last_gain)
        # Where no bound has been found, only the movement of x can tell the end.
        is_over = waited and (least_gap < math.inf or descent.movement <= problem.tol * size)
        is_over |= descent.movement <= _STILL * size and steps >= _TIME_TO_FOLLOW
        lost = _misses_noise(descent)
        if is_over or lost or steps >= _MAX_STEPS or problem.budget.exhausted():
            refined, gap, _ = _judged(descent, descent.feasible() or _projected(descent))
            converged = gap <= 1 or lost or descent.movement <= _STEADY * size
            return Ending(replace(refined, converged=converged), gap, lost)
        if descent.settles and descent.point.loss > problem.exact_loss:
            if steps >= next_look and descent.is_settled() and _meets_noise(descent, descent.point):
                next_look = _SPACING * steps * is_costly
                if (point := descent.feasible()) and _is_on_target(descent, point):
                    return Ending(Refined(point, True, settled=True, penalty=descent.penalty))
        elif steps >= next_proof:
            next_proof = (_SPACING * steps + 2) * is_costly
            ending = _judged(descent, point) if (point := descent.feasible()) else None
            if ending and ending.gap <= 1:
                return ending
            if ending and not is_costly and ending.gap < math.inf:
                next_proof = steps + math.log10(ending.gap)  # A step gains less than a digit.
            if ending and ending.gap < least_gap / 2:
                least_gap, last_gain = ending.gap, steps
                descent.rule_out_exact_data()


def _meets_noise(descent: Descent, point: Point) -> bool:
    """The loss of noise has a relative deviation of sqrt(2 / equations)."""
    excess = point.loss / descent.noise - 1 if descent.noise else 0.0
    return -ON_TARGET <= excess <= min(ON_TARGET, 2 * math.sqrt(2 / descent.problem.equations))


def _misses_noise(descent: Descent) -> bool:
    """Whether the penalty has run off towards 0 or infinity, and the loss has not followed."""
    noise, loss, step = descent.noise, descent.point.loss, descent.step
    if noise is None or descent.loss_change > ON_TARGET / 10 or descent.steps < _TIME_TO_FOLLOW:
        return False
    ratio = descent.penalty / (step.first_penalty or 1.0)
    if loss > noise:
        return ratio < _NO_PENALTY and loss > (1 + ON_TARGET) * noise
    return ratio > 1 / _NO_PENALTY


def _is_on_target(descent: Descent, point: Point) -> bool:
    """Whether moving into the set has cost nothing, and a ball that binds has been filled."""
    ball, step = descent.problem.within.as_ball, descent.step
    if point.loss > (1 + ON_TARGET) * descent.point.loss or not _meets_noise(descent, point):
        return False
    if not ball or ball.size is None or step.penalty <= _NO_PENALTY * step.first_penalty:
        return True
    return bool(ball.size_of(point.x) >= (1 - ON_TARGET) * ball.size)


def _projected(descent: Descent) -> Point:
    problem = descent.problem
    closed = problem.resized(math.inf) if problem.within.has_open_size else problem
    return problem.at(closed.project(descent.point.x))


def _judged(descent: Descent, point: Point) -> Ending:
    problem, noise, proof = descent.problem, descent.noise, descent.certificate()
    radius = problem.ball.size_of(point.x) if problem.within.has_open_size else 0.0
    bound = proof.least_loss(radius) if proof else 0.0
    gap = 0.0 if point.loss <= problem.zero_loss else _excess(point.loss, bound)
    if noise is not None:
        if noise <= problem.exact_loss:  # The loss has no bound, so its goal stands in for one.
            gap = _excess(max(point.loss, noise), noise)
        gap = max(gap, _excess(radius, proof.least_radius(noise)) if proof else math.inf)
    gap /= _OF_TOLERANCE * (problem.tol or EPSILON)
    if noise is not None and point.loss > noise:
        gap = max(gap, 2.0)
    penalty = None if descent.step.is_exact else descent.penalty
    return Ending(Refined(point, converged=True, bound=bound, penalty=penalty), gap)


def _excess(value: float, bound: float) -> float:
    """By what share a value exceeds its lower bound."""
    return (value - bound) / bound if bound else math.inf if value else 0.0
