"""The phase model: the cheapest start that the problem allows, then stronger ones by need."""

from collections.abc import Iterator, Sequence
from functools import wraps

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.recovery.phase_evidence import Evidence
from meanwidth.recovery.routes.table import Condition, Table
from meanwidth.solvers.phase.balancing import balanced, nearest
from meanwidth.solvers.phase.descent_starts import (
    flat,
    looks_flat,
    lucky_starts,
    random_restarts,
    spectral,
)
from meanwidth.solvers.phase.gamp import gamp
from meanwidth.solvers.phase.intensity_descent import (
    bounded_descent,
    descend_together,
    intensity_descent,
)
from meanwidth.solvers.phase.kaczmarz import kaczmarz, mask_sweeps
from meanwidth.solvers.phase.newton import newton
from meanwidth.solvers.phase.projected_descent import projected_descent
from meanwidth.solvers.phase.reflections import reflections
from meanwidth.solvers.phase.support_search import MAX_PARAMETERS, exact_vertex, support_search
from meanwidth.solvers.phase.vamp import vamp, vamp_together
from meanwidth.solvers.phase.whitening import can_whiten, is_well_conditioned
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.roles import Refined, Starter

# From a random point, sweeps and descent mostly succeed with this many rows for each entry; a real
# signal under complex measurements needs the second number.
_PLENTY, _PLENTY_IF_REAL = 3.7, 2.5
# With fewer masks, sweeps linger among random signals for longer than message passing takes.
_MANY_MASKS = 6
# With this many measurements for each parameter, two starts rarely share a false minimum; with the
# second number, not even in a small problem.
_RELIABLE, _LAVISH = 3.0, 8.0
# Guesses at a sparse signal overlap, so they share false minima for longer.
_RELIABLE_IF_SPARSE = 6.0
# This many starts are enough once the noise is explained, or the fit has the second number of
# parameters for each measurement.
_ENOUGH_STARTS, _INTERPOLATING = 4, 0.95
# With this many measurements, distinct minima whose losses tie by this ratio are typical of all.
_LARGE, _TIE = 2**15, 1.02
# Newton's method keeps a copy of its columns, of at most this many entries.
_NEWTON_ENTRIES = 2**23
# Whitening costs as much as sweeping one problem for every so many columns.
_COLUMNS_PER_PROBLEM = 20
# A user's complex set is offered each start at this many global phases.
_TURNS = 8


def _measures(problem: Problem) -> bool:
    frame = balanced(problem)
    return bool(frame.live and frame.gains.any())


def _plenty(problem: Problem) -> bool:
    frame = balanced(problem)
    needed = _PLENTY if frame.parts == 1 else _PLENTY_IF_REAL
    return problem.n >= needed * frame.live and is_well_conditioned(problem)


def _many_products(problem: Problem) -> bool:
    frame = balanced(problem)
    return not (frame.is_stored or frame.mask_count) and _plenty(problem)


def _one_transform(problem: Problem) -> bool:
    return balanced(problem).mask_count == 1


def _sparse(problem: Problem) -> bool:
    within = problem.within
    return bool(within.column_count or within.sum_of_norms) and not _one_transform(problem)


def _determined(problem: Problem) -> bool:
    """Whether the measurements could fix x without the help of the set."""
    enough = problem.n > balanced(problem).live * (1 + problem.is_complex)
    return enough and can_whiten(problem) and not _one_transform(problem)


def _needs_projections(problem: Problem) -> bool:
    within = problem.within
    is_capped = within.polyhedron and not (within.bounds or within.sum_of_norms)
    if (within.is_composite or is_capped) and within.convex and not _one_transform(problem):
        return False  # Thousands of iterative projections would cost more than they could gain.
    frame = balanced(problem)
    transform = frame.spectrum is not None and problem.n > frame.live
    return (transform or not within.is_subspace) and can_whiten(problem, within.ignores_units)


def _luck_may_help(problem: Problem) -> bool:
    """Descent always stalls on the oversampled magnitudes of one transform."""
    return not _one_transform(problem) or problem.n <= problem.d


def _unconstrained(problem: Problem) -> bool:
    return problem.within.is_subspace and _measures(problem)


def _bounded_entries(problem: Problem) -> bool:
    within = problem.within
    return within.bounds is not None and not within.is_subspace and _measures(problem)


def _newton_fits(problem: Problem, parameters: int) -> bool:
    """Whether Newton's method has room for so many columns, and time for a step on them."""
    entries = problem.y.size * parameters
    return entries <= _NEWTON_ENTRIES and problem.budget.affords(2 * entries * parameters)


def _small_subspace(problem: Problem) -> bool:
    # The Jacobian and its products take as much room as the columns, which here are all of A.
    fits = _newton_fits(problem, 2 * problem.unknowns)
    return problem.within.is_subspace and problem.design.dense and fits


def _few_entries(problem: Problem) -> bool:
    if not (count := problem.within.column_count):
        return False
    parameters = count.size * count.largest_group * (1 + problem.is_complex)
    return parameters <= MAX_PARAMETERS and _newton_fits(problem, parameters)


def _may_be_vertex(problem: Problem) -> bool:
    few_rows = problem.n < min(2 * problem.unknowns, _NEWTON_ENTRIES / MAX_PARAMETERS)
    return _sparse(problem) and problem.convex_set and few_rows and not problem.sigma


def _row(starter: Starter, applies: Condition) -> tuple[Starter, Condition]:
    """A start that needs something measured, with each signal turned to face the set."""

    @wraps(starter)
    def facing(problem: Problem) -> Iterator[Array]:
        turns = np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS) if problem.is_complex else (1, -1)
        for x in starter(problem):
            if not problem.within.is_symmetric:
                x = min((t * x for t in turns), key=lambda v: squared_norm(problem.project(v) - v))
            yield nearest(problem, x)

    return facing, lambda problem: _measures(problem) and applies(problem)


def _settled(problem: Problem, attempts: Sequence[Refined]) -> bool:
    best = min((attempt.point for attempt in attempts), key=lambda point: point.loss)
    evidence = Evidence(problem, best)
    if evidence.exact or (evidence.clearly_true and not evidence.exceeds_noise):
        return True
    ties = sum(attempt.point.loss <= _TIE * best.loss for attempt in attempts)
    # Overlapping guesses at a sparse signal tie even where they have all missed it.
    if problem.y.size >= _LARGE and ties > 1 and not (_sparse(problem) and evidence.misses_signal):
        return True
    lavish = evidence.distinct >= _LAVISH * (evidence.capacity + _LAVISH)
    if not lavish and len(attempts) < lucky_starts(problem):
        return False
    explained = problem.sigma is not None and not evidence.exceeds_noise
    confirmed = evidence.found_again(attempts) and not evidence.misses_signal
    needed = _RELIABLE_IF_SPARSE if evidence.capacity > evidence.freedom else _RELIABLE
    reliable = confirmed and evidence.distinct >= needed * evidence.capacity
    if len(attempts) >= _ENOUGH_STARTS:
        return explained or reliable or evidence.freedom >= _INTERPOLATING * problem.n
    return (confirmed and explained) or (reliable and not evidence.exceeds_noise)


def starts_together(problems: Sequence[Problem], total: int) -> Array | None:
    """A start for each of a batch of problems, out of `total`, if batching them is faster."""
    first = problems[0]
    alike = all(problem.design is first.design for problem in problems)
    if not (alike and first.design.dense and _unconstrained(first)):
        return None
    if not _determined(first) or total * _COLUMNS_PER_PROBLEM < balanced(first).live:
        return None
    return descend_together(problems, vamp_together(problems))[0]


TABLE = Table(
    starts=[
        (origin, lambda problem: not _measures(problem) or not problem.null_loss),
        _row(flat, looks_flat),
        _row(kaczmarz, lambda problem: balanced(problem).is_stored and _plenty(problem)),
        _row(mask_sweeps, lambda problem: balanced(problem).mask_count >= _MANY_MASKS),
        _row(spectral, _many_products),
        _row(gamp, _sparse),
        _row(spectral, lambda problem: not can_whiten(problem) and not _plenty(problem)),
        _row(vamp, _determined),
        _row(reflections, _needs_projections),
        _row(random_restarts, _luck_may_help),
    ],
    refiners=[
        (intensity_descent, _unconstrained),
        (newton, _small_subspace),
        (bounded_descent, _bounded_entries),
        (support_search, _few_entries),
        (exact_vertex, _may_be_vertex),
        (projected_descent, lambda problem: not _unconstrained(problem)),
    ],
    bounds=[],
    settled=_settled,
    starts_together=starts_together,
)
