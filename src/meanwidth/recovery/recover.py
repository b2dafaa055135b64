"""`recover`: one design, one measurement vector and one set."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from numpy.typing import ArrayLike

from meanwidth.core.progress import progress
from meanwidth.core.results import Fit, Progress
from meanwidth.designs import Design
from meanwidth.models import Likelihood
from meanwidth.recovery.job import Job, warn_unless_ok
from meanwidth.recovery.options import Options
from meanwidth.sets import Set


def recover(
    A: Any,
    y: ArrayLike,
    within: Set | None = None,
    *,
    model: str | type[Likelihood] = "linear",
    noise: str | None = None,
    sigma: float | None = None,
    ridge: float | str = 0,
    cv: Any = None,
    dtype: Any = None,
    intercept: bool | None = None,
    standardize: bool = False,
    sample_weight: ArrayLike | None = None,
    start: ArrayLike | None = None,
    certify: bool = False,
    tol: float | None = None,
    callback: Callable[[Progress], bool | None] | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Fit:
    """Find the x in a set that best explains the measurements y.

    It minimises the weighted mean deviance. For Gaussian noise that is
    mean(w * |y - f(A x) - intercept|^2), where f(z) is z, or |z|^2 in the phase model.

    Args:
        A: An array, data frame, sparse matrix, linear operator, Dask array, or a design such as
            `MaskedFourier` or `Ptychography`.
        y: The measurements; intensities in the phase model, which noise may make negative.
        within: The set; None is the whole space. A size of None is chosen from the data: the
            smallest that explains y to the noise level if `sigma` is given, and by
            cross-validation otherwise.
        model: "linear", "phase", "logistic" or "loglinear", or a subclass of `Likelihood`.
        noise: In the first two models "gaussian", which is the default, "poisson" for counts, or
            "robust", which sets outliers aside.
        sigma: The noise level, if known; 0 means exact data. Row i has variance sigma^2 / w_i,
            and under Poisson noise that is multiplied by its mean.
        ridge: It adds ridge * |x|^2 to the risk, and "auto" chooses it by cross-validation.
        cv: A number of folds, a scikit-learn splitter, or pairs of training and test rows. With
            this or a ridge, an open size is cross-validated even if `sigma` is given.
        dtype: `float` or `complex`, the field of x. By default x is real if A and y are real or
            the set is ordered, and complex otherwise.
        intercept: Whether to fit a constant offset; in the phase model, a detector's background.
            By default there is none, except in a scan whose frames show one.
        standardize: Whether a ball and a ridge act on the coefficients of unit-variance columns.
            The estimate stays in the original units, and other sets are not affected.
        sample_weight: The weights w, one for each measurement.
        start: A signal to search from first.
        certify: Whether to search for a proof of global optimality, within a fixed budget of
            work, or within `time_limit` if that is given.
        tol: The relative gap between risk and lower bound at which a fit is "optimal". None is
            1e-6, but lets a large fit of noisy data that is solved by products alone end as
            "settled", once further steps cannot matter beside the noise.
        callback: It is called with the `Progress` of the search, and stops it by returning True.
        time_limit: Seconds after which the best point so far is returned.
        seed: Without `time_limit`, the same seed gives the same answer.

    Warns:
        RecoveryWarning: If the fit is not `ok`.

    Example:
        >>> import meanwidth as mw
        >>> A, y = mw.simulate([0, 3, 0, 0, -1, 0], n=30, sigma=0.01)
        >>> fit = mw.recover(A, y, mw.Sparse(2))
        >>> fit.status, fit.support.tolist()
        ('optimal', [1, 4])
    """
    arguments = locals()
    given = {option.name: arguments[option.name] for option in fields(Options)}
    with progress("Recovering") as report:
        if isinstance(A, Design) and A.scan:
            from meanwidth.recovery.scans import recover_scan

            fit = recover_scan(A.scan, y, within, given, report)
        else:
            fit = Job(A, y, given, alone=True).fit(y, within, report)
    warn_unless_ok([fit])
    return fit
