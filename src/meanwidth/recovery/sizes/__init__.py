"""Choosing the size of a set from the data."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Selection
from meanwidth.models.problem import Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.driver import Outcome, solve_nearby
from meanwidth.recovery.sizes.by_penalty import by_held_out_rows, steers_penalty
from meanwidth.recovery.sizes.cross_validation import cross_validate
from meanwidth.recovery.sizes.folds import selection_of
from meanwidth.recovery.sizes.least_count import least_count
from meanwidth.recovery.sizes.least_radius import least_radius
from meanwidth.recovery.sizes.trials import Trials

# A linear fit with this many parameters for each equation is crowded; a phase fit with half.
_CROWDED = 0.8
# The shares of the held-out error that are left in the residual, in turn; the last is for phase.
_LEFT_UNFITTED = (0.0, 0.01, 0.2)
# The standard deviation of a Gaussian is this many times its median magnitude.
_DEVIATIONS_PER_MEDIAN = 1.4826


def choose_size(
    dataset: Dataset,
    posed: Posed,
    start: Array | None,
    report: Callable[..., None] | None,
) -> tuple[Outcome, Selection]:
    """Solve at the smallest size that explains y to the noise level, or else cross-validate."""
    problem = posed.problem
    if problem.sigma is not None and dataset.options.cv is None and not problem.ridge:
        return _at_noise_level(dataset, problem, start, report)
    curve = None
    if problem.ridge or not steers_penalty(problem):
        curve = cross_validate(dataset, posed, report)
    elif found := by_held_out_rows(dataset, posed, start):
        return found
    if curve is None:
        if problem.ridge:
            raise ValueError("no row of A predicts another, so with a ridge the set needs a size")
        noisy = problem.observing(sigma=_robust_noise_level(problem))
        outcome, selection = _at_noise_level(dataset, noisy, start, report)
        return replace(outcome, problem=outcome.problem.observing(sigma=None)), selection
    selection = selection_of(curve.errors, curve.folds, dataset.row_weights.mean())
    interrupted, neighbour = problem.budget.cut_short, curve.answers[curve.best][0]
    outcome = solve_nearby(problem.resized(curve.best), neighbour if start is None else start)
    if interrupted:
        return replace(outcome, stopped=True, size_is_proved=False), selection
    if _overfits(outcome):
        outcome = _backed_off(dataset, problem, outcome, selection, report)
    return outcome, selection


def _at_noise_level(
    dataset: Dataset, problem: Problem, start: Array | None, report: Callable[..., None] | None
) -> tuple[Outcome, Selection]:
    trials = Trials(problem, start, report)
    if problem.within.as_ball:
        return least_radius(trials, dataset.weighted_rows), trials.selection()
    return least_count(trials), trials.selection()


def _robust_noise_level(problem: Problem) -> float:
    """Most rows of a denoising problem hold noise alone (Donoho and Johnstone, 1994)."""
    sizes = np.sort(np.abs(problem.y))[-problem.equations :]
    return _DEVIATIONS_PER_MEDIAN * float(np.median(sizes))


def _is_crowded(outcome: Outcome) -> bool:
    problem, ball = outcome.problem, outcome.problem.ball
    parameters = ball.structure_dimension(ball.without_negligible_parts(outcome.point.x))
    return parameters >= _CROWDED / problem.model.degree * problem.equations


def _overfits(outcome: Outcome) -> bool:
    problem = outcome.problem
    if not problem.within.as_ball:
        return False
    # Intensities fix far fewer parameters, and the grid of radii is coarse there.
    sparsifies = problem.model.phaseless and not problem.within.is_euclidean_ball
    return outcome.point.loss <= problem.exact_loss or (sparsifies and _is_crowded(outcome))


def _backed_off(
    dataset: Dataset,
    problem: Problem,
    loose: Outcome,
    selection: Selection,
    report: Callable[..., None] | None,
) -> Outcome:
    """Held-out risk hardly tells apart the balls that all but fit y, so take the least of them.

    If that one is crowded, the data are not exact, and a little of their noise is left unfitted.
    """
    held_out = selection.risks.min() / (selection.risks[0] or 1.0) * problem.null_loss
    least = loose
    for share in _LEFT_UNFITTED[: 1 + problem.model.degree]:
        if max(noise := share * held_out, problem.exact_loss) < loose.point.loss:
            continue
        sigma = math.sqrt(noise / dataset.weighted_rows)
        trials = Trials(problem.observing(sigma=sigma), least.point.x, report)
        least = least_radius(trials, dataset.weighted_rows)
        if not _is_crowded(least):
            break
    return replace(least, problem=least.problem.observing(sigma=None))
