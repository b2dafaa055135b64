"""How far to trust an answer: its estimated error, and the tests of it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Check
from meanwidth.recovery.dataset import Posed
from meanwidth.recovery.doubts.error import Error, estimate_error
from meanwidth.recovery.doubts.error.local import LocalModel
from meanwidth.recovery.doubts.outliers import noise_pattern
from meanwidth.recovery.doubts.uniqueness import named_columns
from meanwidth.recovery.driver import Outcome

# A fit is imprecise if its error is over this share of the signal.
_IMPRECISE = 0.4
# A few columns are named if each holds the first share of the squared error, and all the second.
_LARGE_SHARE, _MOST = 0.1, 0.9


class Assessment(NamedTuple):
    """The estimated distance to the true signal in the user's units, and the checks.

    Attributes:
        relative: That distance as a share of the fit, with unit columns.
        pattern: What the residual shows of outliers or of growing noise, if anything.
    """

    error: float
    checks: tuple[Check, ...]
    local: LocalModel
    relative: float
    pattern: Check | None


def reviewed(outcome: Outcome, persists: bool = False) -> Outcome:
    """The outcome after the searches that its checks need, which may find a better fit.

    If it `persists`, a search that has not solved the problem goes on until the time limit.
    """
    if not outcome.problem.model.phaseless:
        return outcome
    from meanwidth.recovery.doubts.loose_support import tightened
    from meanwidth.recovery.doubts.phase_search import search_further, search_on

    outcome = tightened(outcome)
    return search_further(search_on(outcome) if persists else outcome)


def assess(
    posed: Posed, outcome: Outcome, residual: Array, names: tuple[str, ...] | None
) -> Assessment:
    """Estimate the error, and run the checks, on the squared error that holds near the fit."""
    local = LocalModel(outcome.problem, outcome.point)
    problem, point = local.problem, local.point
    error = estimate_error(local)
    squares = error.squares if posed.units is None else error.squares * posed.units**2
    precision = _precision(error.relative, _worst_columns(local, error, names))
    if problem.model.phaseless:
        from meanwidth.recovery.doubts import phase

        outcome = replace(outcome, problem=problem, best=replace(outcome.best, point=point))
        checks = list(phase.checks(outcome, local, error.relative))
    else:
        from meanwidth.recovery.doubts import linear

        checks = list(linear.checks(outcome, local, not precision.passed, names))
    pattern = noise_pattern(posed, _telling_residual(posed, outcome, residual), local, error)
    checks = _with_pattern(checks, pattern)
    # Where other signals fit as well, that is the cause of the error, and enough to say.
    if all(check.passed for check in checks if check.code == "not_unique"):
        checks.append(precision)
    return Assessment(math.sqrt(squares.sum()), tuple(checks), local, error.relative, pattern)


def assess_beside(
    reference: Assessment, posed: Posed, signals: Array, losses: Array
) -> tuple[Array, list[tuple[Check, ...]]]:
    """The errors and checks of other fits to the same data, from those of a good and unique one.

    All aim at one true signal, so each is off by the reference's error and by its own distance
    from the reference. The two are taken as independent.
    """
    from meanwidth.recovery.doubts.linear import loss_checks

    local, changes = reference.local, signals - reference.local.x
    errors = np.sqrt(reference.error**2 + (posed.to_user(changes) ** 2).sum(axis=1))
    misses = reference.relative**2 * local.signal + changes**2 @ local.scales**2
    with np.errstate(all="ignore"):
        relatives = np.sqrt(misses / (signals**2 @ local.scales**2))
    unique = [check for check in reference.checks if check.code == "not_unique"]
    counts, all_checks = np.count_nonzero(signals, axis=1).tolist(), []
    for loss, count, relative in zip(losses.tolist(), counts, relatives.tolist(), strict=True):
        checks = [*unique, *loss_checks(local.problem, loss, loss, count), _precision(relative)]
        all_checks.append(tuple(_with_pattern(checks, reference.pattern)))
    return errors, all_checks


def _telling_residual(posed: Posed, outcome: Outcome, residual: Array) -> Array:
    """The residual in which outliers show: the fit's own, unless it has bent to meet them."""
    problem, point = outcome.problem, outcome.point
    if (
        not (problem.model.phaseless and posed.likelihood.squared)
        or point.loss <= problem.exact_loss
    ):
        return residual
    from meanwidth.recovery.doubts.phase_search import unbent

    if (x := unbent(problem, point)) is None:
        return residual
    return posed.likelihood.residual(posed.design.forward(posed.to_user(x)))


def _with_pattern(checks: list[Check], pattern: Check | None) -> list[Check]:
    """Outliers are the cause of any poor fit, and growing noise is a remark on it."""
    if pattern is None:
        return checks
    fit = next((check for check in checks if check.code == pattern.code), None)
    if fit is not None and pattern.passed:
        pattern = replace(fit, message=f"{fit.message} {pattern.message}")
    return [pattern, *(check for check in checks if check is not fit)]


def _worst_columns(local: LocalModel, error: Error, names: tuple[str, ...] | None) -> str:
    """A clause that names the columns which hold most of a large error, if a few do."""
    if error.relative <= _IMPRECISE or not local.signal:
        return ""
    shares = error.squares * local.scales**2
    worst = np.flatnonzero(shares > _LARGE_SHARE * shares.sum())
    if worst.size == shares.size or shares[worst].sum() <= _MOST * shares.sum():
        return ""
    return f", mostly in column{'s' * (worst.size > 1)} {named_columns(worst, names)}"


def _precision(relative: float, where: str = "") -> Check:
    size = f"about {100 * relative:.2g}% of" if relative < 0.99 else "as large as"
    return Check(
        "imprecise",
        relative <= _IMPRECISE,
        f"The estimated error is {size} the signal{where}.",
        "Take more or less noisy measurements, or choose a set that suits the signal. Predictions "
        "of y may be good all the same.",
    )
