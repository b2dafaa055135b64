"""The linear model over a set that is not convex."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from meanwidth.core.arrays import Array
from meanwidth.models.duality import dual_bound
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.routes.table import Table
from meanwidth.sets import NonNegative
from meanwidth.solvers.alternating import alternating_least_squares, completes
from meanwidth.solvers.bounded_count import (
    bounded_branch_and_bound,
    bounded_exchange,
    can_prove_bounded,
    fits_bounded_pool,
    tabu_search,
)
from meanwidth.solvers.convex_start import cancels, l1_start
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.projected_gradient import projected_gradient
from meanwidth.solvers.roles import Bound, Refined
from meanwidth.solvers.subset.block_exchange import block_exchange, fits_shortlist
from meanwidth.solvers.subset.branch_and_bound import branch_and_bound, can_prove
from meanwidth.solvers.subset.douglas_rachford import douglas_rachford
from meanwidth.solvers.subset.exchange import exchange
from meanwidth.solvers.subset.iterated_local_search import kicks, perturbed
from meanwidth.solvers.subset.message_passing import (
    expectation_propagation,
    has_spectrum,
    passes_messages,
    vamp,
)
from meanwidth.solvers.subset.pooled import fits_pool
from meanwidth.solvers.subset.scales import has_near_copies, is_uneven
from meanwidth.solvers.subset.subspace_pursuit import fits_pursuit, subspace_pursuit
from meanwidth.solvers.subset.thresholding import hard_thresholding
from meanwidth.solvers.subset.variable_projection import truncated_fit, variable_projection

# A step with a variance for each entry takes rows^2 * d operations, and several copies of A.
_MAX_SEPARATE_STEP, _MAX_SEPARATE_ENTRIES = 2**28, 2**21
# Beyond this many entries of A, a dozen more descents cost more than they are likely to gain.
_SMALL = 2**18
# With no more unknowns than this, every start is cheap enough to try.
_TINY = 36
# With this many equations for each unknown, a descent meets no false minima in practice.
_AMPLE = 4
# Steps on the factors beat gradient steps up to this many multiplications each, and at any cost if
# the columns are uneven. Their Jacobian may hold this many entries.
_CHEAP_FACTOR_STEP, _MAX_JACOBIAN_ENTRIES = 2**24, 2**20


def _counts(problem: Problem) -> bool:
    """Whether the set limits a number of columns or of groups."""
    return problem.within.column_count is not None


def _nonnegative(problem: Problem) -> bool:
    return _counts(problem) and problem.column_count.nonnegative


def _is_bounded(problem: Problem) -> bool:
    return problem.within.bounded_count is not None


def _unbounded(problem: Problem) -> Problem:
    """The problem with only the count of a bounded one. Loose bounds make the two agree."""
    return replace(problem, within=problem.within.bounded_count.sparse)


def unbounded_exchange(problem: Problem) -> Iterator[Array]:
    plain = _unbounded(problem)
    yield (exchange if _pools(plain) else hard_thresholding)(plain, plain.at(plain.zeros())).point.x


def unbounded_proof(problem: Problem, point: Point) -> Bound:
    plain = _unbounded(problem)
    return branch_and_bound(plain, point) if can_prove(plain) else Bound(0.0)


def convex_relaxation(problem: Problem, point: Point) -> Bound:
    """The dual bound without the count. It is tight if the rest leaves at most s nonzeros."""
    count = problem.within.bounded_count
    within = count.convex_part if count else NonNegative()
    return Bound(dual_bound(replace(problem, within=within), point))


def _pools(problem: Problem) -> bool:
    """Whether the set counts single columns, and a pool can hold its support."""
    return _counts(problem) and problem.column_count.group_of is None and fits_pool(problem)


def _is_blurred(problem: Problem) -> bool:
    """Whether A is large and about square, with columns that are near copies of each other."""
    square = problem.d / 2 <= problem.n <= 2 * problem.d
    return square and not _is_small(problem) and _pools(problem) and has_near_copies(problem)


def _pursues(problem: Problem) -> bool:
    """Whether the set counts groups and asks nothing else, and columns are cheap to fetch."""
    count = problem.within.column_count
    plain = count and count.group_of is not None and not (count.keep or count.nonnegative)
    return bool(plain) and problem.design.explicit and fits_pursuit(problem)


def _affords_separate_variances(problem: Problem) -> bool:
    rows, d = problem.design.shape
    small = rows**2 * d <= _MAX_SEPARATE_STEP and rows * d <= _MAX_SEPARATE_ENTRIES
    return problem.design.dense and small and has_spectrum(problem)


def _works_on_factors(problem: Problem) -> bool:
    """Whether the set is a product of two factors, and steps on them are worth their cost."""
    height, rank, width = problem.within.factor_shape or (0, 0, 0)
    (rows, d), unknowns = problem.design.shape, rank * max(height, width)
    work = rows * unknowns * (d + unknowns)
    if not 0 < unknowns * max(rows, d) <= _MAX_JACOBIAN_ENTRIES or not problem.budget.affords(work):
        return False
    return work <= _CHEAP_FACTOR_STEP or is_uneven(problem)


def _is_small(problem: Problem) -> bool:
    return problem.design.shape[0] * problem.d <= _SMALL


def _tries_every_start(problem: Problem) -> bool:
    """Uneven or correlated columns give a low rank false minima, on which many starts agree."""
    if not _works_on_factors(problem):
        return False
    return is_uneven(problem) or (problem.d <= _TINY and has_near_copies(problem))


def _settled(problem: Problem, attempts: Sequence[Refined]) -> bool:
    best = min(attempts, key=lambda attempt: attempt.point.loss)
    if (
        len(attempts) == 1
        and _counts(problem)
        and cancels(problem, best.point)
        and _is_blurred(problem)
    ):
        return False
    if best.decisive or best.point.loss <= problem.exact_loss:
        return True
    if _counts(problem) or fits_bounded_pool(problem) or _tries_every_start(problem):
        return False
    unknowns = problem.within.degrees_of_freedom(best.point.x)
    if unknowns and problem.equations >= _AMPLE * unknowns and best.converged:
        return True
    agreeing = sum(a.point.loss <= best.point.loss * (1 + problem.tol) for a in attempts)
    # A descent that crawls to its step limit shows a valley that more starts would also enter.
    return agreeing > 1 or sum(not attempt.converged for attempt in attempts) > 1


TABLE = Table(
    starts=[
        (truncated_fit, lambda p: _tries_every_start(p) and _is_small(p)),
        (unbounded_exchange, _is_bounded),
        (origin, lambda p: not _is_bounded(p)),
        (vamp, passes_messages),
        (expectation_propagation, lambda p: passes_messages(p) and _affords_separate_variances(p)),
        (douglas_rachford, lambda p: not (_counts(p) or _is_bounded(p)) and has_spectrum(p)),
    ],
    restarts=[
        (l1_start, _is_blurred),
        (kicks, _pools),
        (tabu_search, fits_bounded_pool),
        (perturbed, lambda p: not (_pools(p) or fits_bounded_pool(p)) and _is_small(p)),
    ],
    refiners=[
        (exchange, _pools),
        (bounded_exchange, fits_bounded_pool),
        (subspace_pursuit, _pursues),
        (block_exchange, lambda p: _counts(p) and not _nonnegative(p) and fits_shortlist(p)),
        (hard_thresholding, _counts),
        (alternating_least_squares, completes),
        (variable_projection, _works_on_factors),
        (projected_gradient, lambda p: not (_works_on_factors(p) or completes(p))),
    ],
    bounds=[
        (convex_relaxation, lambda p: _nonnegative(p) or _is_bounded(p)),
        (branch_and_bound, lambda p: _counts(p) and can_prove(p)),
        (bounded_branch_and_bound, can_prove_bounded),
        (unbounded_proof, _is_bounded),
    ],
    settled=_settled,
)
