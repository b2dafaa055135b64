"""`path`: one measurement vector, many sets."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meanwidth.core.arrays import Array
from meanwidth.core.progress import progress
from meanwidth.core.results import Fit
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.driver import solve_nearby
from meanwidth.recovery.job import Job, warn_unless_ok
from meanwidth.sets import Set


def path(A: Any, y: ArrayLike, sets: Iterable[Set | None], **options: Any) -> list[Fit]:
    """Fit each set in turn, starting from the fit before, with the options of `recover`.

    No fit is worse than `recover` alone would give. `time_limit` covers the whole path.

    Warns:
        RecoveryWarning: Once, if any fit is not `ok`. A path is meant to reach sets that are too
            small or too large, so "imprecise" counts only if no fit is `ok`.

    Example:
        >>> import meanwidth as mw
        >>> A, y = mw.simulate([0, 3, 0, 0, -1, 0], n=30, sigma=0.01)
        >>> [fit.support.tolist() for fit in mw.path(A, y, [mw.Sparse(1), mw.Sparse(2)])]
        [[1], [1, 4]]
    """
    if not isinstance(sets, Iterable):
        raise TypeError(f"sets must be a list of sets, not {sets!r}")
    job, given = Job(A, y, options), list(sets)
    measured = job.measurements(y)
    if not (checked := [job.checked_set(within, "each of sets") for within in given]):
        return []
    (pose,) = job.dataset.posers([measured], checked[-1], len(checked))
    fits: list[Fit] = []
    previous = None
    with progress("Fitting the path", len(given)) as report:
        for k, within in enumerate(given):
            report()
            posed = pose(checked[k])
            if job.is_robust:
                fits.append(job.fit_posed(posed, within))
                continue
            if previous is None or job.must_choose(posed):
                outcome, selection = job.search(job.dataset, posed, neighbour=previous)
            else:
                with job.watched(posed, None):
                    start = _carried(previous, posed.problem)
                    outcome, selection = solve_nearby(posed.problem, start), None
            fits.append(job.conclude(within, posed, outcome, selection))
            previous = outcome.point
    warn_unless_ok(fits, expected="imprecise" if any(fit.ok for fit in fits) else None)
    return fits


def _carried(point: Point, problem: Problem) -> Array | Point:
    """The last answer as a start; with its products, if it lies in the next set as it is."""
    alike = point.design is problem.design and point.x.dtype == problem.dtype
    if not (alike and np.array_equal(problem.project(point.x), point.x)):
        return point.x
    return point.restated(problem)
