"""The phase model: the cheapest start that the problem allows, then stronger ones by need."""

from collections.abc import Iterator, Sequence
from functools import wraps

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.recovery.routes.table import Table, always
from meanwidth.sets import GroupSparse, Sparse, Support, WholeSpace
from meanwidth.sets.base import BuiltIn
from meanwidth.solvers.phase.conditioning import is_well_conditioned
from meanwidth.solvers.phase.frames import Masks, balanced
from meanwidth.solvers.phase.gamp import gamp
from meanwidth.solvers.phase.intensity_descent import intensity_descent
from meanwidth.solvers.phase.kaczmarz import kaczmarz
from meanwidth.solvers.phase.mask_sweeps import mask_sweeps
from meanwidth.solvers.phase.newton import newton
from meanwidth.solvers.phase.reflections import reflections
from meanwidth.solvers.phase.sparsity import SPARSE_SETS
from meanwidth.solvers.phase.support_search import exact_vertex, support_search
from meanwidth.solvers.phase.vamp import vamp
from meanwidth.solvers.phase.whitening import can_whiten
from meanwidth.solvers.plain_starts import random_signals
from meanwidth.solvers.projected_gradient import projected_gradient
from meanwidth.solvers.roles import Refined, Starter


def _oversampling(problem: Problem) -> float:
    frame = balanced(problem)
    return problem.n / max(np.count_nonzero(frame.column_factors), 1)


def _has_signal(problem):
    return bool(balanced(problem).gains.any() and balanced(problem).column_factors.any())


def _many_rows(problem: Problem) -> bool:
    frame = balanced(problem)
    return _oversampling(problem) >= (
        3.7 if frame.wave is frame.field else 2
    ) and is_well_conditioned(problem)


def _many_masks(problem: Problem) -> bool:
    frame = balanced(problem)
    return isinstance(frame, Masks) and len(frame.masks) >= (4 if problem.is_complex else 3)


def _subspace(problem: Problem) -> bool:
    within = problem.within
    return isinstance(within, WholeSpace | Support) and not within.ordered


def _sparse(problem: Problem) -> bool:
    return isinstance(problem.within, SPARSE_SETS)


def _count(problem):
    return isinstance(problem.within, Sparse | GroupSparse)


def _oriented(starter: Starter) -> Starter:
    @wraps(starter)
    def starts(problem: Problem) -> Iterator[Array]:
        for x in starter(problem):
            if problem.within.ordered or not isinstance(problem.within, BuiltIn):
                x = min((x, -x), key=lambda v: squared_norm(problem.project(v) - v))
            yield x

    return starts


def _settled(problem: Problem, attempts: Sequence[Refined]) -> bool:
    losses = sorted(a.point.loss for a in attempts)
    return (
        (losses[0] < 0.03 * problem.null_loss and problem.n > 3 * problem.unknowns)
        or (len(losses) > 1 and losses[1] < losses[0] * 1.0001)
        or len(losses) > 7
    )


TABLE = Table(
    starts=[
        (_oriented(kaczmarz), _many_rows),
        (_oriented(mask_sweeps), _many_masks),
        (_oriented(gamp), lambda p: _sparse(p) and _has_signal(p)),
        (_oriented(vamp), lambda p: _has_signal(p) and can_whiten(p) and _oversampling(p) > 1),
        (
            reflections,
            lambda p: _has_signal(p) and can_whiten(p) and not isinstance(p.within, WholeSpace),
        ),
        (random_signals, always),
    ],
    refiners=[
        (intensity_descent, lambda p: _subspace(p) and _has_signal(p)),
        (newton, lambda p: _subspace(p) and p.design.dense),
        (support_search, _count),
        (exact_vertex, lambda p: _sparse(p) and not _count(p) and not p.sigma),
        (projected_gradient, always),
    ],
    bounds=[],
    settled=_settled,
)
