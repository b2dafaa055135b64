"""Choosing the size of a set from the data."""

import math
from collections.abc import Callable
from dataclasses import replace

from meanwidth.core.arrays import Array
from meanwidth.core.results import Selection
from meanwidth.models.problem import Problem
from meanwidth.recovery.dataset import Dataset
from meanwidth.recovery.driver import Outcome, solve_nearby
from meanwidth.recovery.sizes.cross_validation import cross_validate
from meanwidth.recovery.sizes.least_count import least_count
from meanwidth.recovery.sizes.least_radius import least_radius
from meanwidth.recovery.sizes.trials import Trials, resized
from meanwidth.sets import Ball

# An exact fit with this many parameters for each equation interpolates.
_FULL = 0.8
# The share of the held-out error that is then left in the residual.
_LEFT_UNFITTED = 0.01


def choose_size(
    dataset: Dataset,
    y: Array,
    problem: Problem,
    start: Array | None,
    report: Callable[..., None] | None,
) -> tuple[Outcome, Selection]:
    """Solve at the smallest size that explains y to the noise level, or else cross-validate."""
    if problem.sigma is None:
        size, neighbour, selection = cross_validate(dataset, y, problem, report)
        interrupted = problem.budget.cut_short
        outcome = solve_nearby(resized(problem, size), neighbour if start is None else start)
        if interrupted:
            return replace(outcome, status="stopped"), selection
        if isinstance(problem.within, Ball) and outcome.point.loss <= problem.exact_loss:
            outcome = _least_exact_ball(dataset, problem, outcome, selection, report)
        return outcome, selection
    trials = Trials(problem, start, report)
    if isinstance(problem.within, Ball):
        return least_radius(trials, dataset.weighted_rows), trials.selection()
    return least_count(trials), trials.selection()


def _least_exact_ball(
    dataset: Dataset,
    problem: Problem,
    exact: Outcome,
    selection: Selection,
    report: Callable[..., None] | None,
) -> Outcome:
    """Every larger ball fits exactly too, and only the least says anything about x.

    If even that one interpolates, the data are not exact, and a little of their noise is left.
    """
    ball, held_out_share = problem.within, selection.risks.min() / (selection.risks[0] or 1.0)
    assert isinstance(ball, Ball)
    for share in (0.0, _LEFT_UNFITTED * held_out_share):
        sigma = math.sqrt(share * problem.null_loss / dataset.weighted_rows)
        trials = Trials(replace(problem, sigma=sigma), exact.point.x, report)
        least = least_radius(trials, dataset.weighted_rows)
        if ball.structure_dimension(ball.without_dust(least.point.x)) < _FULL * problem.equations:
            break
    return replace(least, problem=replace(least.problem, sigma=None))
