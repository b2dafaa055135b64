"""Choosing the size of a set from the data."""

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
            # Every larger ball fits exactly too, and only the least says anything about x.
            trials = Trials(replace(problem, sigma=0.0), outcome.point.x, report)
            least = least_radius(trials, dataset.weighted_rows)
            outcome = replace(least, problem=replace(least.problem, sigma=None))
        return outcome, selection
    trials = Trials(problem, start, report)
    if isinstance(problem.within, Ball):
        return least_radius(trials, dataset.weighted_rows), trials.selection()
    return least_count(trials), trials.selection()
