"""The linear model over a convex set: the cheapest refiner first, then surer ones until a proof."""

from meanwidth.models.duality import gap, gap_is_closed
from meanwidth.models.problem import Problem
from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.alternating import alternating_least_squares, completes
from meanwidth.solvers.column_pool import pool_capacity
from meanwidth.solvers.composite.accelerated_gradient import accelerated_gradient
from meanwidth.solvers.composite.descent import by_products
from meanwidth.solvers.convex.active_set import active_set
from meanwidth.solvers.convex.barrier import has_barrier
from meanwidth.solvers.convex.block_descent import block_descent, is_sum_of_norms
from meanwidth.solvers.convex.conjugate_gradients import conjugate_gradients
from meanwidth.solvers.convex.coordinate_descent import coordinate_descent
from meanwidth.solvers.convex.corrected_gradient import corrected_gradient
from meanwidth.solvers.convex.duality_gap import duality_gap
from meanwidth.solvers.convex.interior_point import interior_point
from meanwidth.solvers.convex.normal_equations import normal_equations
from meanwidth.solvers.convex.pivoted_qr import pivoted_qr, unconstrained_fit
from meanwidth.solvers.convex.polyhedron import is_polyhedral
from meanwidth.solvers.convex.splitting import can_diagonalise, splitting
from meanwidth.solvers.convex.subspace import is_least_squares
from meanwidth.solvers.convex.support_refit import support_refit
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.projected_gradient import brief_projected_gradient, projected_gradient
from meanwidth.solvers.roles import Refined

# Up to this many entries, the most accurate method is also about the fastest.
_TINY = 2**12
# A matrix of this many entries may be copied, just to see whether the set binds.
_COPYABLE = 2**22
# The interior-point method factors a matrix at each step, so it is kept to this many real unknowns.
_FEW_UNKNOWNS = 1000
# Pivoted QR and the singular value decomposition take this many times as long as a Gram matrix.
_QR_COST, _SVD_COST = 6, 15
# With this many rows for each column, random columns are orthogonal enough for gradient steps.
_TALL = 2.5
# The spectrum of a matrix with so short a side costs less than a descent over a Euclidean ball.
_SHORT_SIDE = 100
# With this few rows, even a face with as many columns can be held and factored.
_FEW_ROWS = 2000


def _entries(problem: Problem) -> int:
    return problem.design.shape[0] * problem.d


def _factorable(problem: Problem) -> bool:
    """Whether all the columns at once fit in the memory that a fit may use."""
    return problem.design.dense or pool_capacity(problem.design) == problem.d


def _has_time_for(problem: Problem, cost: float) -> bool:
    """Whether a factorisation of A, which cannot be interrupted, should end within the limit."""
    return problem.budget.affords(cost * _entries(problem) * min(problem.design.shape))


def _qr_is_affordable(problem: Problem) -> bool:
    return _factorable(problem) and _has_time_for(problem, _QR_COST)


def _needs_products(problem: Problem) -> bool:
    return not (problem.design.dense and _qr_is_affordable(problem))


def _has_spectrum(problem: Problem) -> bool:
    affordable = can_diagonalise(problem.design) and _has_time_for(problem, _SVD_COST)
    return affordable and not is_polyhedral(problem)


def _small_ball(problem: Problem) -> bool:
    small = problem.unknowns <= _FEW_UNKNOWNS and _qr_is_affordable(problem)
    return small and has_barrier(problem.within)


def _large_least_squares(problem: Problem) -> bool:
    return is_least_squares(problem) and _entries(problem) > _TINY


def _dense_polyhedron(problem: Problem) -> bool:
    return problem.design.dense and is_polyhedral(problem)


def _gradients_may_do(problem: Problem) -> bool:
    short = problem.design.dense and min(problem.design.shape) <= _SHORT_SIDE
    return not (_dense_polyhedron(problem) or (short and problem.within.is_euclidean_ball))


def _tall_with_rough_copy(problem: Problem) -> bool:
    design = problem.design
    return design.shape[0] >= _TALL * problem.d and design.rough() is not design


def _stored_blocks(problem: Problem) -> bool:
    return problem.design.explicit and not _dense_polyhedron(problem) and is_sum_of_norms(problem)


def _finished(problem: Problem, refined: Refined) -> bool:
    point = refined.point
    if refined.settled or problem.within.is_composite:
        return True
    if not refined.converged or gap_is_closed(problem, point):
        return refined.converged
    return gap(problem, point.x, point.score) is None  # No refiner could prove more.


TABLE = Table(
    starts=[(origin, always)],
    refiners=[
        (alternating_least_squares, completes),
        (accelerated_gradient, by_products),
        (normal_equations, lambda p: _large_least_squares(p) and p.design.dense),
        (conjugate_gradients, lambda p: _large_least_squares(p) and _needs_products(p)),
        (pivoted_qr, lambda p: is_least_squares(p) and _qr_is_affordable(p)),
        (corrected_gradient, _tall_with_rough_copy),
        (coordinate_descent, _dense_polyhedron),
        (block_descent, _stored_blocks),
        (brief_projected_gradient, _gradients_may_do),
        (active_set, lambda p: is_polyhedral(p) and (_factorable(p) or p.n <= _FEW_ROWS)),
        (unconstrained_fit, lambda p: _entries(p) <= _COPYABLE and _has_spectrum(p)),
        (splitting, _has_spectrum),
        (interior_point, _small_ball),
        (projected_gradient, always),
    ],
    polishers=[(support_refit, lambda p: bool(p.within.as_ball and p.within.sum_of_norms))],
    bounds=[(duality_gap, always)],
    settled=lambda problem, attempts: True,
    finished=_finished,
)
