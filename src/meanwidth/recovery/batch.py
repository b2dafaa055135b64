"""Many small fits over a polyhedron, as in unmixing, without a pass through Python for each."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Check, Fit
from meanwidth.models.problem import Problem
from meanwidth.recovery.dataset import Posed
from meanwidth.recovery.gate import ZERO_LOSS, verify_batch
from meanwidth.recovery.job import Job
from meanwidth.recovery.noise import noise_ceiling
from meanwidth.recovery.options import Options

# A batch has at least this many fits, and at most this many unknowns in each.
_LEAST_FITS, _MOST_UNKNOWNS = 32, 64
# Unit columns must have a condition number below this, and leave this many spare equations.
_CONDITION, _LEAST_SPARE = 1e6, 2
# The options that a batch honours. All others must be at their defaults.
_HONOURED = ("sigma", "tol", "seed", "certify")
# A fit passes every check with room to spare if its error is below this share of the signal, it
# explains this many noise variances for each unknown, and its residual's kurtosis is below this.
_PRECISE, _LOUD, _LIGHT_TAILS = 0.3, 10.0, 7.0
# |y|^2 has at most this many digits before or after the point.
_MODERATE_DIGITS = 100
_PASSED = (
    Check("not_unique", True, "The columns of A are independent."),
    Check("undetectable", True, "The fit explains far more of y than it would of pure noise."),
    Check("imprecise", True, f"The estimated error is under {_PRECISE:.0%} of the signal."),
)
_EXPLAINED = Check("poor_fit", True, "The residual is no larger than noise would leave.")


def may_batch(job: Job, Y: Array) -> bool:
    """Whether A, the options and the rows of Y are plain enough for `clear_fits`."""
    (rows, d), design = job.design.shape, job.design
    others = (name for name in Options.__dataclass_fields__ if name not in _HONOURED)
    plain = all(_is_default(getattr(job.options, name), getattr(Options, name)) for name in others)
    small = len(Y) >= _LEAST_FITS and d <= min(_MOST_UNKNOWNS, rows - _LEAST_SPARE)
    return plain and small and design.dense and not (design.is_complex or Y.dtype.kind == "c")


def suits_batch(job: Job, problem: Problem) -> bool:
    """Whether the set is a known polyhedron, and the columns of A are independent."""
    within = problem.within
    if not (within.convex and within.polyhedron) or (within.as_sized and not within.as_sized.size):
        return False
    A = job.design.to_array()
    norms = np.linalg.norm(A, axis=0)
    return bool(norms.all() and np.linalg.cond(A / norms) < _CONDITION)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (np.isscalar(value) and bool(value == default))


def clear_fits(job: Job, posed: Posed, Y: Array, model: Fit) -> list[Fit | None]:
    """A fit like `model` for each row of Y. It is None where a proof or a check needs more care.

    The error is that of least squares, in which an entry at a bound counts for half. A ball adds
    its shrinkage: the distance to least squares, beyond what noise explains. This is cruder than
    `face_error`, whose Python alone would take many times as long as the fit.
    """
    from meanwidth.solvers.convex.small_batch import small_batch

    started, A, (rows, d) = time.perf_counter(), job.design.to_array(), job.design.shape
    problem, sigma = posed.problem, job.options.sigma
    assert problem.within.polyhedron is not None
    region = problem.within.polyhedron.per_entry(d)
    with np.errstate(all="ignore"):  # A fit that overflows is not clear.
        X, multipliers, gaps = small_batch(A, Y, region, problem.project(problem.zeros()))
        verdicts = verify_batch(posed, Y, X, region, gaps=gaps)
        residuals, losses = verdicts.residual, rows * verdicts.risk
        sizes, inverse = np.einsum("ij,ij->i", Y, Y), np.linalg.pinv(A, 0)
        norms, spreads = (A * A).sum(axis=0), (inverse**2).sum(axis=1)
        noise = np.maximum(losses / (rows - d), (sigma or 0) ** 2)
        variances = np.outer(noise, spreads)
        errors = variances * (0.5 + 0.5 * ((region.lower < X) & (region.upper > X)))
        if problem.within.as_ball:
            errors += np.maximum((residuals @ inverse.T) ** 2 - variances, 0)
        clear = (verdicts.status == "optimal") & (errors @ norms <= _PRECISE**2 * (X * X @ norms))
        clear &= sizes - losses >= _LOUD * d * noise
        squares, exact = residuals**2, losses <= ZERO_LOSS * sizes
        kurtosis = rows * np.einsum("ij,ij->i", squares, squares) / losses**2
        clear &= exact | (kurtosis <= _LIGHT_TAILS)
        clear &= (np.abs(np.log10(sizes)) < _MODERATE_DIGITS) | ~Y.any(axis=1)
        if sigma is not None:
            ceiling = noise_ceiling(replace(problem.observing(sigma=sigma), exact_loss=0))
            clear &= (losses <= ceiling) | exact
    model = replace(
        model,
        checks=_PASSED if sigma is None else (_EXPLAINED, *_PASSED),
        solvers=(small_batch.__name__,),
        seconds=(time.perf_counter() - started) / len(Y),
    )
    penalties = {"penalty": multipliers / rows} if problem.within.as_ball else {}
    fits = fits_like(model, error=np.sqrt(errors.sum(axis=1)), **penalties, **verdicts._asdict())
    return [fit if is_clear else None for fit, is_clear in zip(fits, clear.tolist(), strict=True)]


def fits_like(model: Fit, **columns: Any) -> Iterator[Fit]:
    """Copies of a fit, each with its own value of these fields."""
    listed = (each.tolist() if getattr(each, "ndim", 0) == 1 else each for each in columns.values())
    for values in zip(*listed, strict=True):
        # The constructor of a frozen dataclass would take longer than the fit.
        fit, fields = object.__new__(Fit), vars(model).copy()
        fields.update(zip(columns, values, strict=True))
        object.__setattr__(fit, "__dict__", fields)
        yield fit
