"""Any likelihood that is not a squared error, over any set."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from meanwidth.models.duality import gap, is_proved
from meanwidth.models.problem import Problem
from meanwidth.recovery.reweighting import Reweighting
from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.convex.block_descent import is_sum_of_norms
from meanwidth.solvers.convex.duality_gap import duality_gap
from meanwidth.solvers.phase.projected_descent import projected_descent
from meanwidth.solvers.plain_starts import origin, random_signals
from meanwidth.solvers.projected_gradient import projected_gradient
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.swept_newton import swept_newton


def _has_stored_blocks(problem: Problem) -> bool:
    """Sweeps take the information for the curvature, so the two must be the same."""
    likelihood, plain = problem.likelihood, problem.design.explicit and not problem.ridge
    fits = plain and problem.within.as_ball and is_sum_of_norms(problem)
    return bool(fits and likelihood.has_newton_steps and _is_canonical(problem))


def _is_canonical(problem: Problem) -> bool:
    return problem.likelihood.curvature(np.zeros(problem.y.size)) is None


def _starts_at_zero(problem: Problem) -> bool:
    """Whether z = 0 is as good a first guess as any, since the curvature there is moderate."""
    is_near = problem.likelihood.intercept or not problem.likelihood.first_guess().any()
    return problem.is_convex and _is_canonical(problem) and is_near


def _counts_columns(problem: Problem) -> bool:
    within = problem.within
    return bool(within.column_count or within.bounded_count) and problem.likelihood.has_newton_steps


def _settled(problem: Problem, attempts: Sequence[Refined]) -> bool:
    """The first start is itself the result of a whole search."""
    least = min(attempt.point.loss for attempt in attempts)
    agreeing = sum(attempt.point.loss <= least * (1 + problem.tol) for attempt in attempts)
    return problem.likelihood.convex or problem.model.phaseless or agreeing > 1


def _finished(problem: Problem, refined: Refined) -> bool:
    """Where Newton's method stalls short of a proof, gradient steps may still close the gap."""
    if not (refined.converged and problem.is_convex) or refined.diverges or refined.settled:
        return refined.converged
    point = refined.point
    return (
        is_proved(problem, point.loss, refined.bound) or gap(problem, point.x, point.score) is None
    )


@cache
def table(solve: Callable[..., Any]) -> Table:
    steps = Reweighting(solve)
    return Table(
        starts=[(origin, _starts_at_zero), (steps.least_squares, always), (random_signals, always)],
        refiners=[
            (swept_newton, _has_stored_blocks),
            (
                steps.newton,
                lambda problem: problem.is_convex and problem.likelihood.has_newton_steps,
            ),
            (steps.newton_exchange, _counts_columns),
            (steps.ridge_descent, lambda problem: problem.ridge > 0),
            (projected_descent, lambda problem: problem.model.phaseless and not problem.ridge),
            (projected_gradient, lambda problem: not problem.ridge),
        ],
        bounds=[(duality_gap, lambda problem: problem.is_convex)],
        settled=_settled,
        finished=_finished,
    )
