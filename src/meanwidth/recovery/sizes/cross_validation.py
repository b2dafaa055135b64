"""The size whose fits best predict measurements that they have not seen."""

import math
from collections.abc import Callable

import numpy as np

from meanwidth.models.problem import Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.sizes.curve import Curve
from meanwidth.recovery.sizes.folds import folds_for
from meanwidth.recovery.sizes.trials import small_radius
from meanwidth.solvers.subset.lockstep import Lockstep, steps_together

_MAX_SIZES = 80
# Radii are spaced so that the equivalent penalty falls by about this factor, with each step at
# most so many times the last.
_PENALTY_RATIO, _MAX_STRETCH = 0.6, 4.0
# The gaps beside the best radius are halved once, and up to this often while a neighbour's
# held-out error is the second factor higher.
_MAX_HALVINGS, _COARSE = 4, 2.0
# Counts grow by this factor, as do radii while the signal is lost. Small counts double while the
# held-out error falls steeply, and the best is then located to the given share of itself.
_GROWTH, _DOUBLING_LIMIT, _STEEP, _COUNT_RESOLUTION = 1.5, 8, 0.9, 0.08
# Solved so loosely, a ball binds if this share of its radius is spent.
_BINDING = 0.99
# With up to this many rows, an unclear choice is made from the second number of deals.
_FEW_ROWS, _DEALS = 150, 4
# From the best radius of a similar problem, others are tried at this ratio, for as long as each
# lowers the held-out error to the second share.
_NEARBY, _WORTH_A_STEP = 1.25, 0.95


def cross_validate(
    dataset: Dataset, posed: Posed, report: Callable[..., None] | None
) -> Curve | None:
    """The curve around its minimum, or None if no row says anything about another."""
    problem, y, intercept = posed.problem, posed.likelihood.y, dataset.options.intercept
    together = steps_together(problem, dataset.design, y)

    def dealt(deals: int) -> Curve:
        folds = folds_for(dataset, y, problem, deals)
        lockstep = None
        if together and folds[0].dataset is dataset:  # Summarised folds have rows of their own.
            weights = np.array([fold.training for fold in folds])
            lockstep = Lockstep(problem, dataset.design, y, weights, intercept, posed.gain)
        return explored(Curve(problem, folds, report, lockstep))

    is_cheap = dataset.weighted_rows <= _FEW_ROWS and problem.likelihood.convex
    deals = _DEALS if is_cheap and dataset.options.cv is None else 1
    # In lockstep, more folds cost less than a second search would.
    curve = dealt(deals if together else 1)
    if problem.is_quadratic and curve.is_blind:
        return None
    if deals > 1 and not together and curve.is_unclear:
        steadier = dealt(deals)
        return curve if problem.budget.cut_short else steadier
    return curve


def explored(curve: Curve, similar: Curve | None = None) -> Curve:
    """The curve around its minimum. `similar` is that of the same folds under another ridge."""
    problem = curve.problem
    if not (similar and similar.best and problem.within.as_ball and problem.is_convex):
        (_explore_radii if problem.within.as_ball else _explore_counts)(curve)
        return curve
    curve.add(similar.best, similar)
    for ratio in (_NEARBY, 1 / _NEARBY):
        while curve.best and (size := ratio * curve.best) and not problem.budget.exhausted():
            before = curve.totals[curve.best]
            if not any(math.isclose(size, other) for other in curve.totals):
                curve.add(size, curve)
            if curve.totals[curve.best] >= _WORTH_A_STEP * before:
                break
    return curve


def _explore_radii(curve: Curve) -> None:
    problem = curve.problem
    penalty = _penalty(curve.latest)
    step = _first_radius(problem, curve.latest[0])
    radius = 0.0
    while step and len(curve.totals) < _MAX_SIZES and not problem.budget.exhausted():
        radius += step
        curve.add(radius)
        before, penalty = penalty, _penalty(curve.latest)
        if curve.has_turned(radius) or not (penalty or curve.leaves_signal):
            break
        fall = math.log(before / penalty) if 0 < penalty < before else 0.0
        stretch = math.log(1 / _PENALTY_RATIO) / fall if fall else _MAX_STRETCH
        step *= min(max(stretch, 1 / 2), _MAX_STRETCH) if fall or problem.is_convex else 1
        if curve.is_lost:
            step = (_GROWTH - 1) * radius
    refine_radius(curve)


def refine_radius(curve: Curve) -> None:
    problem = curve.problem
    for _ in range(_MAX_HALVINGS):
        best, sides = curve.best, curve.neighbours_of_best()
        for side in sides:
            if side != best and not problem.budget.exhausted():
                curve.add((side + best) / 2, curve)
        nearest = [curve.totals[side] for side in curve.neighbours_of_best()]
        if max(nearest) <= _COARSE * curve.totals[curve.best]:
            break


def _first_radius(problem: Problem, outcome: Outcome) -> float:
    """In the linear model, part of the exact step into the ball along the gradient."""
    if not problem.is_convex:
        return small_radius(problem)
    fold, point = outcome.problem, outcome.point
    ball = fold.ball
    if not (size := ball.size_of(point.score)):
        return 0.0
    direction = ball.resized(size / fold.d).project_flat(point.score)
    # The line search first tries a step of 1, which must not throw z far beyond its range.
    direction = direction / (np.abs(fold.forward(direction)).max() or 1.0)
    length = fold.best_step(point.z, change := fold.forward(direction))
    # Where the direction separates two classes, the exact step would be endless.
    while not fold.is_quadratic and fold.loss(point.z + length * change) < point.loss / 2:
        length /= 2
    return (1 - _PENALTY_RATIO) * max(length, 0) * ball.size_of(direction)


def _penalty(outcomes: list[Outcome]) -> float:
    """The folds' total multiplier; that of a fold whose ball no longer binds is zero."""
    total = 0.0
    for outcome in outcomes:
        ball, point = outcome.problem.ball, outcome.point
        if point.loss > outcome.problem.exact_loss and ball.size_of(point.x) > _BINDING * ball.size:
            total += ball.multiplier(point.x, point.score)
    return total


def _explore_counts(curve: Curve) -> None:
    problem = curve.problem
    largest, size, fall = min(problem.count.largest_size(problem.d), problem.equations), 0, 1.0
    while size < largest and not problem.budget.exhausted():
        before = curve.totals[size]
        growth = 2 if fall < _STEEP and size < _DOUBLING_LIMIT else _GROWTH
        size = min(max(size + 1, math.floor(growth * size)), largest)
        curve.add(size)
        fall = curve.totals[size] / (before or 1.0)
        if curve.has_turned(size):
            break
    # Halve the wider interval beside the best count, as a golden-section search does.
    while not problem.budget.exhausted():
        best = curve.best
        far = max(curve.neighbours_of_best(), key=lambda other: abs(other - best))
        if abs(far - best) <= max(1, _COUNT_RESOLUTION * best):
            break
        curve.add((far + best) // 2, curve)
    # The best answers may hold a better smaller one than growth found.
    while curve.best > 1 and not problem.budget.exhausted():
        best = curve.best
        curve.add(best - 1, curve)
        if curve.best >= best:
            break
