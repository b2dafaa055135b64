"""All that a call may leave open: the ridge, and a size that follows from a penalty or the data."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache

from meanwidth.core.arrays import Array
from meanwidth.core.results import Selection
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.recovery.sizes import choose_size
from meanwidth.recovery.sizes.cross_validation import explored, refine_radius
from meanwidth.recovery.sizes.curve import Curve
from meanwidth.recovery.sizes.folds import Fold, folds_for, selection_of
from meanwidth.recovery.sizes.penalty import at_penalty

# Ridges are tried from this share of the loss's mean curvature along a column, in steps of the
# second factor, and up to the third factor to either side.
_FIRST_RIDGE, _STEP, _RANGE = 0.4, 4.0, 4.0**8
# A step is worth following if it lowers the held-out error to this share.
_BETTER = 0.99


def choose(
    dataset: Dataset,
    posed: Posed,
    start: Array | None,
    neighbour: Point | None,
    report: Callable[..., None] | None,
) -> tuple[Outcome, Selection | None]:
    """Solve the problem at the ridge and the size that its options ask for."""
    problem, selection = posed.problem, None
    if dataset.options.ridge == "auto":
        problem, selection = _with_best_ridge(dataset, posed, report)
        neighbour = None
    if _is_left_to_data(problem):
        return choose_size(dataset, posed, start, report)
    interrupted = problem.budget.cut_short and problem is not posed.problem
    outcome = _solve(problem, dataset.design.shape[0] * posed.gain**2, neighbour or start)
    if interrupted:
        return replace(outcome, stopped=True, size_is_proved=False), selection
    return outcome, selection


def _penalty(problem: Problem) -> float | None:
    within = problem.within
    return within.terms[0].within.penalty if within.as_ball and within.has_open_size else None


def _is_left_to_data(problem: Problem) -> bool:
    return problem.within.has_open_size and _penalty(problem) is None


def _solve(problem: Problem, scale: float, start: Array | Point | None) -> Outcome:
    """`scale` turns a risk into the problem's loss."""
    if (penalty := _penalty(problem)) is None:
        return solve(problem, start)
    return at_penalty(problem, scale * penalty, start)


def _with_best_ridge(
    dataset: Dataset, posed: Posed, report: Callable[..., None] | None
) -> tuple[Problem, Selection | None]:
    """The problem at the ridge, and any open size, whose fits best predict held-out rows.

    If no ridge is best, the problem is returned as it was.
    """
    problem, y = posed.problem, posed.likelihood.y
    folds = folds_for(dataset, y, problem)
    curves: dict[float, Curve] = {}
    best = 0.0

    @cache
    def error(ridge: float) -> float:
        ridged = [_with_ridge(fold, ridge) for fold in folds]
        if _is_left_to_data(problem):
            curves[ridge] = explored(Curve(problem, ridged, report), curves.get(best))
            return min(curves[ridge].totals.values())
        fits = (_solve(fold.problem, y.size * fold.scale, None).point.x for fold in ridged)
        return sum(map(Fold.held_out_error, ridged, fits))

    first = _FIRST_RIDGE * problem.design.mean_squared_column_norm / posed.gain**2
    first *= 1 if problem.is_quadratic else _mean_curvature(problem)
    plain, least, best = error(0.0), error(first), first
    for step in (_STEP, 1 / _STEP):
        while first / _RANGE < best < first * _RANGE and not problem.budget.exhausted():
            if not error(best * step) < _BETTER * least:
                break
            best, least = best * step, error(best * step)
    if not least < _BETTER * plain:
        return problem, None
    problem = replace(problem, ridge=best * posed.gain**2)
    if (curve := curves.get(best)) is None:
        return problem, None
    if problem.within.as_ball:
        refine_radius(curve)
    return problem.resized(curve.best), selection_of(
        curve.errors, folds, dataset.row_weights.mean()
    )


def _with_ridge(fold: Fold, ridge: float) -> Fold:
    other = copy(fold)
    other.problem = replace(fold.problem, ridge=ridge * fold.scale)
    return other


def _mean_curvature(problem: Problem) -> float:
    """Half the second derivative of a typical row's loss, where the rows of A are unweighted."""
    likelihood = problem.likelihood
    information = likelihood.information(likelihood.first_guess())
    if information is None:
        information = 4 * abs(problem.y) if problem.model.phaseless else 1 + 0 * problem.y
    return float(likelihood.weighted(information).mean())
