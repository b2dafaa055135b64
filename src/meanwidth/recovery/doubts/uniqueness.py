"""Whether linear measurements are enough to single out the fit."""

import math

import numpy as np

from meanwidth.core.arrays import Array, patternless, squared_norm
from meanwidth.core.results import Check
from meanwidth.recovery.doubts.error.local import LocalModel
from meanwidth.recovery.doubts.error.refit import refined_aside

# The span of the columns in use is examined if that takes at most this many multiplications.
_SPAN_WORK = 2**26
# A unit column lies in a span if it is this close to it, and takes part in a dependence if it has
# that weight in it.
_INSIDE, _INVOLVED = 1e-9, 1e-6
# A second search starts at the first relative distance from x, and finds another fit if it stays
# at the second. That fit is as good if its loss is within this factor.
_DISPLACEMENT, _DIFFERENT, _AS_GOOD = 0.3, 0.01, 1 + 1e-6
_NAMED_COLUMNS = 6

_REMEDY = "Take more measurements, drop dependent columns or use a smaller set."


def uniqueness(
    local: LocalModel, ambiguous: bool, imprecise: bool, names: tuple[str, ...] | None
) -> Check:
    """`ambiguous` says that a solver saw a distant point which fits as well."""
    problem, message = local.problem, ""
    parameters, wide = local.parameters or 0, problem.unknowns > problem.equations
    exact_choice = local.exact and not local.is_unbiased
    # A ridge or a Euclidean ball leaves one minimiser, however many columns there are.
    if not (local.has_ridge or (local.binds and local.within.is_euclidean_ball)):
        if local.exact and wide and parameters >= problem.equations:
            message = _fits_anything(parameters)
        elif local.free is None:
            message = _other_fit(local)
        elif ambiguous or (imprecise and not local.within.as_count) or exact_choice:
            message = _dependence(local, ambiguous, names)
    if ambiguous and not message and not local.has_ridge:
        message = "Columns of A depend on each other, so a distant point fits as well."
    return Check(
        "not_unique", not message, message or "No other point was seen to fit as well.", _REMEDY
    )


def named_columns(indices: Array, names: tuple[str, ...] | None) -> str:
    shown = [repr(names[j]) if names else str(j) for j in indices[:_NAMED_COLUMNS]]
    if indices.size > _NAMED_COLUMNS:
        shown.append(f"{indices.size - _NAMED_COLUMNS} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _fits_anything(parameters: int) -> str:
    return f"With {parameters} free parameters, almost any y would be fitted as well."


def _dependence(local: LocalModel, ambiguous: bool, names: tuple[str, ...] | None) -> str:
    """What is wrong if the columns in use depend on each other, or span all the others."""
    problem, used = local.problem, local.free
    assert used is not None
    rows = problem.y.size * local.parts
    if not local.has_columns or rows * (used.size * local.parts) ** 2 > _SPAN_WORK:
        return ""
    columns = local.columns(used)
    if not (ambiguous or local.exact) and _are_independent(columns):
        return ""
    basis, values, _ = np.linalg.svd(columns.T, full_matrices=False)
    basis, probe = basis[:, values > _INSIDE], patternless(rows)
    outside = np.abs(local.back_projected(probe - basis @ (basis.T @ probe)))[local.movable]
    spanned = local.movable[outside < _INSIDE]
    if local.exact and used.size < spanned.size == local.movable.size > 2 * used.size:
        return _fits_anything(basis.shape[1])  # Dependent rows are fewer equations than they seem.
    # A curved boundary keeps dependent columns from trading places.
    dependent = basis.shape[1] < used.size * local.parts and not local.is_curved
    suspects = np.union1d(used, spanned) if ambiguous else used
    if not (ambiguous or dependent) or not 0 < suspects.size * local.parts <= 2 * rows:
        return ""
    _, values, directions = np.linalg.svd(local.columns(suspects).T, full_matrices=False)
    unmeasured = local.per_entry(1 - (directions[values > _INSIDE] ** 2).sum(axis=0))
    involved = suspects[unmeasured > _INVOLVED]
    if not involved.size:
        return ""
    named = named_columns(involved, names)
    if involved.size == 1:
        return (
            f"Column {named} of A is zero, or constant beside an intercept, so its entry is free."
        )
    return f"Columns {named} of A depend on each other, so a distant point fits as well."


def _are_independent(columns: Array) -> bool:
    """A quick test of unit columns. It says no unless their Gram matrix is clearly definite."""
    try:
        np.linalg.cholesky(columns @ columns.T - _INSIDE * np.eye(len(columns)))
    except np.linalg.LinAlgError:
        return False
    return True


def _other_fit(local: LocalModel) -> str:
    """For a set known only by its projection, whether a search from nearby stays away from x."""
    problem, point = local.problem, local.point
    if problem.unknowns <= problem.equations or (problem.is_convex and not local.exact):
        return ""
    size = math.sqrt(squared_norm(point.x))
    push: Array = patternless(problem.unknowns).view(problem.dtype)
    start = point.x + push * (_DISPLACEMENT * size * math.sqrt(2 / (local.parameters or push.size)))
    other = refined_aside(problem, start) or point
    distance = math.sqrt(squared_norm(other.x - point.x))
    if other.loss > max(_AS_GOOD * point.loss, problem.exact_loss) or distance <= _DIFFERENT * size:
        return ""
    return f"Part of x goes unmeasured: a signal {distance / size:.0%} away fits as well."
