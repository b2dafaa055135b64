"""`recover_many`: one design, many measurement vectors."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import Array, blocks
from meanwidth.core.progress import progress
from meanwidth.core.results import Fit
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.batch import clear_fits, may_batch, suits_batch
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.recovery.job import Job, warn_unless_ok
from meanwidth.recovery.routes import table_for
from meanwidth.sets import Set

# This many measurements go through the solvers together. They are enough for fast matrix products,
# and few enough to stay in the processor's cache.
_BATCH_ENTRIES = 2**17
# Long measurement vectors still go this many at a time, as far as the second size allows.
_LEAST_BATCH, _MOST_ENTRIES = 16, 2**22


def recover_many(
    A: Any, Y: ArrayLike, within: Set | None = None, *, n_jobs: int = 1, **options: Any
) -> list[Fit]:
    """`recover` for each column of Y, sharing the work that depends only on A.

    Args:
        A: The design, as for `recover`.
        Y: One measurement vector in each column. For a `MaskedFourier`, the last axis may count
            stacks of diffraction patterns instead.
        within: The set. A size of None is chosen for each column on its own.
        n_jobs: Processes to divide the columns among; -1 is one for each core.
        options: Those of `recover`, for every column. `time_limit` covers the whole call, and
            each fit's `seconds` is its share of a batch.

    Warns:
        RecoveryWarning: Once, if any fit is not `ok`.

    >>> A = np.array([[1, 0], [0, 1], [1, 1]])
    >>> [fit.x.round(6).tolist() for fit in recover_many(A, [[1, 3], [2, 4], [3, 7]])]
    [[1.0, 2.0], [3.0, 4.0]]
    """
    job = Job(A, Y, options)
    columns = job.inputs.measurement_columns(Y)
    processes = min(_processes(n_jobs), len(columns))
    with progress("Recovering", len(columns)) as report:
        if processes == 1:
            fits = _fits(job, columns, within, report)
        else:
            from joblib import Parallel, delayed

            fits = []
            shares = np.array_split(columns, processes)
            calls = (delayed(_fit_share)(A, share, within, job.given) for share in shares)
            for share in Parallel(processes, return_as="generator")(calls):
                fits += share
                report(len(share))
    warn_unless_ok(fits)
    return fits


def _processes(n_jobs: Any) -> int:
    if isinstance(n_jobs, int) and n_jobs < 0:
        from joblib import effective_n_jobs

        return int(effective_n_jobs(n_jobs))
    return validation.whole_number("n_jobs", n_jobs, minimum=1)


def _fit_share(A: Any, columns: Array, within: Set | None, options: dict[str, Any]) -> list[Fit]:
    return _fits(Job(A, columns, options), columns, within, lambda steps=1: None)


def _fits(job: Job, columns: Array, within: Set | None, report: Callable[..., None]) -> list[Fit]:
    """Small fits over a polyhedron go through one kernel, except for those that need more care."""
    if not may_batch(job, columns):
        return list(_separate_fits(job, columns, within, report))
    posed = job.pose(job.measurements(columns[0]), within)
    if not suits_batch(job, posed.problem):
        return list(_separate_fits(job, columns, within, report))
    fits = clear_fits(job, posed, np.asarray(columns, float), job.fit(columns[0], within))
    unclear = [k for k, fit in enumerate(fits) if fit is None]
    report(len(fits) - len(unclear))
    others = _separate_fits(job, columns[unclear], within, report)
    return [fit or next(others) for fit in fits]


def _separate_fits(
    job: Job, columns: Array, within: Set | None, report: Callable[[], None]
) -> Iterator[Fit]:
    rows, d = job.design.shape
    # A summary of a tall A costs least for each fit when it takes in about d of them.
    least = max(_LEAST_BATCH, d) if job.options.likelihood.is_quadratic() else _LEAST_BATCH
    entries = max(_BATCH_ENTRIES, min(least * rows, _MOST_ENTRIES))
    for batch in blocks(len(columns), rows, entries):
        started = time.perf_counter()
        measured = [job.measurements(y) for y in np.ascontiguousarray(columns[batch])]
        fits = _fit_batch(job, measured, within, len(columns), report)
        seconds = (time.perf_counter() - started) / len(fits)
        yield from (replace(fit, seconds=seconds) for fit in fits)


def _fit_batch(
    job: Job, ys: list[Array], within: Set | None, total: int, report: Callable[[], None]
) -> list[Fit]:
    checked = job.checked_set(within)
    posed = [pose(checked) for pose in job.dataset.posers(ys, checked, len(ys))]
    if job.is_robust:
        return [job.fit_posed(each, within) for each in posed]
    together = _solve_together(job, [each.problem for each in posed], total)
    found = []
    for k, each in enumerate(posed):
        found.append((together[k], None) if together else job.search(job.dataset, each))
        report()
    products: Any = [None] * len(ys)
    if together or posed[0].problem.y.size < ys[0].size:  # Each would read A again.
        signals = [each.to_user(o.point.x) for each, (o, _) in zip(posed, found, strict=True)]
        products = np.ascontiguousarray(job.design.forward(np.transpose(signals)).T)
    return [
        job.conclude(within, each, *result, product=own)
        for each, result, own in zip(posed, found, products, strict=True)
    ]


def _solve_together(job: Job, problems: list[Problem], total: int) -> list[Outcome]:
    """The outcomes, if one batch of matrix products can start all the problems; else nothing."""
    together = table_for(problems[0], solve).starts_together
    alone = job.options.start is not None or job.options.ridge
    if alone or (starts := together(problems, total)) is None:
        return []
    measured = np.ascontiguousarray(problems[0].design.forward(starts.T).T)
    outcomes = [
        solve(problem, Point(problem, x, z))
        for problem, x, z in zip(problems, starts, measured, strict=True)
    ]
    return [
        replace(each, solvers=tuple("vamp" if name == "start" else name for name in each.solvers))
        for each in outcomes
    ]
