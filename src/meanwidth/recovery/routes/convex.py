"""The linear model over a convex set."""

import math

from meanwidth.models.duality import gap_is_closed
from meanwidth.models.problem import Problem
from meanwidth.recovery.routes.table import Table, always
from meanwidth.sets import GroupBall, L1Ball, L2Ball
from meanwidth.solvers.column_pool import pool_capacity
from meanwidth.solvers.convex.active_set import active_set
from meanwidth.solvers.convex.block_descent import block_descent, is_sum_of_norms
from meanwidth.solvers.convex.conjugate_gradients import conjugate_gradients
from meanwidth.solvers.convex.coordinate_descent import coordinate_descent
from meanwidth.solvers.convex.corrected_gradient import corrected_gradient
from meanwidth.solvers.convex.duality_gap import duality_gap
from meanwidth.solvers.convex.normal_equations import normal_equations
from meanwidth.solvers.convex.onsager import onsager
from meanwidth.solvers.convex.pivoted_qr import pivoted_qr
from meanwidth.solvers.convex.polyhedron import is_polyhedral
from meanwidth.solvers.convex.ridge import ridge
from meanwidth.solvers.convex.stationarity import stationarity
from meanwidth.solvers.convex.subspace import is_subspace
from meanwidth.solvers.convex.support_refit import support_refit
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.projected_gradient import brief_projected_gradient, projected_gradient
from meanwidth.solvers.roles import Refined

# Up to this many entries, the most accurate method is also about the fastest.
_TINY = 2**12
# With this many rows for each column, random columns are nearly orthogonal.
_TALL = 8
# With this few rows, even a face with as many columns can be held and factored.
_FEW_ROWS = 2000


def _tiny(problem: Problem) -> bool:
    return problem.design.shape[0] * problem.d <= _TINY


def _factorable(problem: Problem) -> bool:
    """Whether all the columns at once fit in the memory that a fit may use."""
    return problem.design.dense or pool_capacity(problem.design) == problem.d


def _dense_polyhedral(problem: Problem) -> bool:
    return problem.design.dense and is_polyhedral(problem)


def _l1_operator(problem: Problem) -> bool:
    design = problem.design
    wide = not design.explicit and design.shape[0] < problem.d
    return wide and isinstance(problem.within, L1Ball) and 0 < problem.within.known_size < math.inf


def _tall_with_rough_copy(problem: Problem) -> bool:
    design = problem.design
    return design.shape[0] >= _TALL * problem.d and design.rough() is not design


def _finished(problem: Problem, refined: Refined) -> bool:
    point = refined.point
    return refined.converged and (
        gap_is_closed(problem, point)
        or (is_polyhedral(problem) and stationarity(problem, point).loss > 0)
    )


TABLE = Table(
    starts=[(origin, always)],
    refiners=[
        (normal_equations, lambda p: is_subspace(p) and p.design.dense and not _tiny(p)),
        (conjugate_gradients, lambda p: is_subspace(p) and not p.design.dense and not _tiny(p)),
        (pivoted_qr, lambda p: is_subspace(p) and _factorable(p)),
        (corrected_gradient, _tall_with_rough_copy),
        (coordinate_descent, _dense_polyhedral),
        (onsager, _l1_operator),
        (
            block_descent,
            lambda p: p.design.explicit and is_sum_of_norms(p) and not _dense_polyhedral(p),
        ),
        (brief_projected_gradient, lambda p: not _dense_polyhedral(p)),
        (active_set, lambda p: is_polyhedral(p) and (_factorable(p) or p.n <= _FEW_ROWS)),
        (ridge, lambda p: isinstance(p.within, L2Ball) and _factorable(p)),
        (projected_gradient, always),
    ],
    polishers=[(support_refit, lambda p: isinstance(p.within, L1Ball | GroupBall))],
    bounds=[(duality_gap, always), (stationarity, is_polyhedral)],
    settled=lambda problem, attempts: True,
    finished=_finished,
)
