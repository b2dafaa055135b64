"""`path`: one measurement vector, many sets."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meanwidth.core.arrays import Array
from meanwidth.core.progress import progress
from meanwidth.core.results import Fit
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.batch import fits_like
from meanwidth.recovery.dataset import Posed
from meanwidth.recovery.doubts import assess, assess_beside
from meanwidth.recovery.driver import Outcome, solve_nearby
from meanwidth.recovery.gate import verify_batch
from meanwidth.recovery.job import Job, warn_unless_ok
from meanwidth.sets import Set
from meanwidth.solvers.convex.polyhedron import polyhedron_of
from meanwidth.solvers.convex.radius_path import has_radius_path, radius_path
from meanwidth.solvers.roles import Refined

# Fewer balls than this are fitted one by one.
_LEAST_BALLS = 5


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
    together = _nested_fits(job, pose, checked)
    fits: list[Fit] = []
    previous = None
    with progress("Fitting the path", len(given)) as report:
        for k, within in enumerate(given):
            report()
            if k in together:
                fits.append(together[k])
                continue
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


def _nested_fits(job: Job, pose: Callable[[Set], Posed], balls: list[Any]) -> dict[int, Fit]:
    """If the sets are one l1 ball at many sizes, the fits that need no special care, by position.

    They are solved and verified together. Only the one that should predict best is assessed in
    full, and the others are measured against it.
    """
    options = job.options
    if job.is_robust or options.callback or options.ridge or options.start is not None:
        return {}
    if len(balls) < _LEAST_BALLS or not _differ_in_size_alone(balls):
        return {}
    posed = pose(balls[0].resized(1.0))
    if not has_radius_path(problem := posed.problem):
        return {}
    radii: Any
    if balls[0].penalty is None:
        found = radius_path(problem, radii := np.array([ball.size for ball in balls]))
        sized = balls
    else:
        penalties = np.array([ball.penalty for ball in balls])
        found = radius_path(problem, multipliers=penalties * posed.loss_per_risk)
        radii = np.array([balls[0].size_of(x) for x in found.signals])
        sized = [ball.resized(radius) for ball, radius in zip(balls, radii, strict=True)]
    region = polyhedron_of(problem)._replace(budget=radii)
    bounds = found.bounds / posed.gain**2
    verdicts = verify_batch(posed, posed.likelihood.y[None], found.signals, region, bounds)
    losses, used = verdicts.risk * posed.loss_per_risk, np.count_nonzero(found.signals, axis=1)
    if not (clear := found.clear & (verdicts.status == "optimal")).any():
        return {}

    # Generalised cross-validation, by Golub, Heath and Wahba (1979), picks the reference.
    best = int(np.argmin(np.where(clear, losses / np.maximum(problem.n - used, 1) ** 2, np.inf)))
    problem, solvers = problem.resized(radii[best]), (radius_path.__name__,)
    solved = Refined(problem.at(found.signals[best]), converged=True)
    outcome = Outcome(problem, solved, found.bounds[best], False, solvers, (solved,))
    assessment = assess(posed, outcome, verdicts.residual[best], job.inputs.names)
    product = posed.likelihood.y - verdicts.residual[best] - verdicts.intercept[best]
    model = job.conclude(balls[best], posed, outcome, product=product, assessment=assessment)
    if any(doubt.code == "not_unique" for doubt in model.doubts):
        return {}
    errors, checks = assess_beside(assessment, posed, found.signals, losses)
    fits = fits_like(
        model,
        within=sized,
        request=[model.request | {"within": ball} for ball in balls],
        penalty=found.multipliers / posed.loss_per_risk,
        error=errors,
        checks=checks,
        **verdicts._asdict(),
    )
    return {k: fit for k, fit in enumerate(fits) if clear[k]}


def _differ_in_size_alone(sets: list[Any]) -> bool:
    """Whether all are balls of one norm, each with a finite radius or each with a penalty."""
    norms: list[Any] = [within.as_ball is within and within.sum_of_norms for within in sets]
    if not all(norms):
        return False
    sizes = [within.size if sets[0].penalty is None else within.penalty for within in sets]
    pairs = (pair for each in norms for pair in zip(each[1:], norms[0][1:], strict=True))
    alike = all(own is first or np.array_equal(own, first) for own, first in pairs)
    return alike and None not in sizes and np.inf not in sizes
