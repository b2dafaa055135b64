"""Block coordinate descent over sums of norms: groups, complex entries and sparse matrices."""

import math
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, inner, largest
from meanwidth.core.jit import kernel, square
from meanwidth.designs.base import StoredColumns
from meanwidth.models.duality import gap_is_closed
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.column_pool import pool_capacity
from meanwidth.solvers.convex.sweeps import IDLE_PERIOD, OVER_RELAXATION, STIFFNESS
from meanwidth.solvers.roles import Refined

_MAX_ROUNDS = 40
# A rough solve ends at this relative gap, or after this many sweeps.
_ROUGH_GAP, _ROUGH_SWEEPS = 0.5, 20
# A problem that needs more sweeps than this to finish is better left to another method.
_FINAL_SWEEPS = 500
# The working set is kept once the blocks that want to enter are below this share of those in use.
_FEW_VIOLATORS = 0.1
# A block is admitted if its score is this share of the multiplier or, without one, of the largest.
_NEAR_MISS, _STRONG = 0.9, 0.3
# A round admits as many blocks as are in use. The first admits this many, or enough to fill this
# share of the rows.
_LEAST_BATCH, _BATCH_SHARE = 4, 1 / 8
# A final solve goes to this share of the tolerance and of the loss that counts as zero, since
# columns outside the working set and the step back to the boundary add to its gap.
_MARGIN = 0.2


class Blocks(NamedTuple):
    """The working set: block b owns the stored columns from edges[b] to edges[b + 1]."""

    edges: Array
    costs: Array
    curvatures: Array


def is_sum_of_norms(problem: Problem) -> bool:
    """Whether the set is a ball of positive radius that charges for every entry, of any sign."""
    norms = problem.within.sum_of_norms
    if norms is None or norms.nonnegative:
        return False
    return norms.radius > 0 and (norms.weights is None or bool(norms.weights.all()))


def working_blocks(
    problem: Problem, x: Array, score: Array, multiplier: float, least_batch: int, growth: int = 1
) -> tuple[Array, Array, Array, bool]:
    """The blocks that x uses, and `growth` times as many that have most to offer.

    Returns their columns block by block, the edges between blocks, the cost of each, and whether
    many blocks outside x break their optimality conditions.
    """
    parts = problem.sum_of_norms
    used = parts.norms(x) > 0
    costs = np.ones(used.size) if parts.weights is None else parts.weights
    strengths, in_use = np.where(used, 0, parts.norms(score) / costs), int(used.sum())
    is_growing = np.count_nonzero(strengths > multiplier) > _FEW_VIOLATORS * in_use
    near = np.flatnonzero(strengths > (_NEAR_MISS * multiplier or _STRONG * strengths.max()))
    used[near[largest(strengths[near], max(growth * in_use, least_batch))]] = True
    labels = np.arange(problem.d) if parts.group_of is None else parts.group_of
    members = np.flatnonzero(used[labels])
    members = members[np.argsort(labels[members], kind="stable")]
    edges = np.flatnonzero(np.diff(labels[members], prepend=-1, append=-1))
    return members, edges, costs[used], bool(is_growing)


def block_descent(problem: Problem, start: Point) -> Refined:
    """Minimise over {sum_b c_b |x_b| <= R} on a working set of blocks, with no Gram matrix.

    A block takes the proximal step of the augmented Lagrangian
    |r|^2 / 2 + (m + rho (sum_b c_b |x_b| - R))_+^2 / (2 rho), at the length 1 / |A_b|^2, and the
    multiplier m is updated after each sweep. Tseng and Yun (2009) analyse such block steps. A
    penalty on the norm is a floor under m.
    """
    ball, design, count = problem.ball, problem.design, problem.sum_of_norms.norms(start.x).size
    point, final, rough_design = start, False, design.rough()
    multiplier = max(inner(start.score, start.x), 0) / ball.known_size if start.x.any() else 0.0
    multiplier = problem.penalty or multiplier
    first_batch = max(int(_BATCH_SHARE * min(design.shape) * count / problem.d), _LEAST_BATCH)
    room = max(pool_capacity(design), problem.d // 2) if design.dense else problem.d
    for _ in range(_MAX_ROUNDS):
        exact = final or problem.is_complex or (point is start and multiplier > 0)
        score = point.score if exact else rough_design.adjoint(point.residual)
        *blocks, growing = working_blocks(problem, point.x, score, multiplier, first_batch)
        if not 0 < blocks[0].size <= room:
            break
        final = final or not growing
        point, multiplier, settled = _solve_on(problem, point, blocks, multiplier, final)
        if final:
            on_boundary = multiplier > problem.penalty and settled
            stretch = ball.known_size / (ball.size_of(point.x) or 1.0) if on_boundary else 1
            point = problem.at(problem.project(stretch * point.x))
            if gap_is_closed(problem, point):
                return Refined(point, converged=True)
        if (final and not settled) or problem.budget.exhausted():
            break
    point = problem.at(problem.project(point.x))
    return Refined(min(point, start, key=lambda candidate: candidate.loss), converged=False)


def _solve_on(
    problem: Problem, point: Point, blocks: list[Array], multiplier: float, final: bool
) -> tuple[Point, float, bool]:
    (members, edges, costs), radius = blocks, problem.ball.known_size
    columns = problem.design.stored_columns(members)
    entries, residual = point.x[members], point.residual.copy()
    curvatures = problem.design.squared_column_norms[members[edges[:-1]]]
    if members.size > costs.size:
        bound_curvatures(columns, edges, np.zeros_like(residual), curvatures)
    effort = (_MARGIN * problem.tol, _FINAL_SWEEPS) if final else (_ROUGH_GAP, _ROUGH_SWEEPS)
    multiplier, offset, settled = sweep_blocks(
        columns, Blocks(edges, costs, curvatures), entries, residual, radius, problem.penalty,
        multiplier, point.loss, _MARGIN * problem.zero_loss, *effort,
    )  # fmt: skip
    x = problem.zeros()
    x[members] = entries
    return Point(problem, x, residual=residual + offset * columns.direction), multiplier, settled


@kernel
def _correlation(
    values: Array, rows: Array | None, start: int, stop: int, residual: Array
) -> complex:
    column, total = values[start:stop], residual.dtype.type(0)
    if rows is None:
        for i in range(column.size):
            total += np.conj(column[i]) * residual[i]
    else:
        for i in range(start, stop):
            total += np.conj(values[i]) * residual[rows[i]]
    return total


@kernel
def _subtract(
    values: Array, rows: Array | None, start: int, stop: int, step: complex, residual: Array
) -> None:
    if rows is None:
        column = values[start:stop]
        for i in range(column.size):
            residual[i] -= step * column[i]
    else:
        for i in range(start, stop):
            residual[rows[i]] -= step * values[i]


@kernel
def bound_curvatures(columns: StoredColumns, edges: Array, scratch: Array, out: Array) -> None:
    """Gershgorin's bound on the largest eigenvalue of each block's Gram matrix."""
    values, rows, starts, means, _, mass = columns
    for b in range(out.size):
        out[b] = 0.0
        for j in range(edges[b], edges[b + 1]):
            _subtract(values, rows, starts[j], starts[j + 1], -1.0, scratch)
            total = 0.0
            for k in range(edges[b], edges[b + 1]):
                product = _correlation(values, rows, starts[k], starts[k + 1], scratch)
                total += abs(product - mass * np.conj(means[k]) * means[j])
            _subtract(values, rows, starts[j], starts[j + 1], 1.0, scratch)
            out[b] = max(out[b], total)


@kernel
def sweep_blocks(
    columns: StoredColumns,
    blocks: Blocks,
    x: Array,
    residual: Array,
    radius: float,
    penalty: float,
    multiplier: float,
    loss: float,
    zero_loss: float,
    tolerance: float,
    sweeps: int,
) -> tuple[float, complex, bool]:
    """Sweep over the blocks, and return the multiplier, the offset and whether the gap closed.

    The true residual is `residual + offset * direction`, which keeps sparse updates sparse.
    """
    values, rows, starts, means, direction, mass = columns
    edges, costs, curvatures = blocks
    sizes, target, offset = np.zeros(costs.size), np.empty_like(x), x.dtype.type(0)
    for b in range(costs.size):
        for j in range(edges[b], edges[b + 1]):
            sizes[b] += square(x[j])
        sizes[b] = math.sqrt(sizes[b])
    for sweep in range(sweeps):
        spent, in_use, in_all = 0.0, 0.0, 0.0
        for b in range(costs.size):
            softness = costs[b] ** 2 / curvatures[b] if curvatures[b] else 0.0
            spent += costs[b] * sizes[b]
            in_use += softness * (sizes[b] > 0)
            in_all += softness
        rho = STIFFNESS / (in_use or in_all) if in_all else 0.0
        spent_before, highest, paid = spent, 0.0, 0.0
        for b in range(costs.size):
            if curvatures[b] == 0 or (sizes[b] == 0 and sweep % IDLE_PERIOD):
                continue
            strength, length, curvature = 0.0, 0.0, curvatures[b] / OVER_RELAXATION
            for j in range(edges[b], edges[b + 1]):
                correlation = _correlation(values, rows, starts[j], starts[j + 1], residual)
                correlation += offset * mass * np.conj(means[j])
                target[j] = x[j] + correlation * (1 / curvature)
                strength += square(correlation)
                length += square(target[j])
                paid += (np.conj(correlation) * x[j]).real
            highest, length = max(highest, math.sqrt(strength) / costs[b]), math.sqrt(length)
            spent -= costs[b] * sizes[b]
            price = costs[b] * (multiplier + rho * (spent - radius))
            size = (curvature * length - price) / (curvature + rho * costs[b] ** 2)
            sizes[b] = max(0.0, min(length - penalty * costs[b] / curvature, size))
            spent += costs[b] * sizes[b]
            for j in range(edges[b], edges[b + 1]):
                step = target[j] * (sizes[b] / length if length else 0.0) - x[j]
                if step != 0:
                    _subtract(values, rows, starts[j], starts[j + 1], step, residual)
                    offset += step * means[j]
                    x[j] += step
        multiplier = max(penalty, multiplier + rho * (spent - radius))
        loss = 0.0
        for i in range(residual.size):
            loss += square(residual[i] + offset * direction[i])
        gap = abs(highest * spent_before - paid) + highest * abs(radius - spent)
        if penalty and multiplier == penalty:
            gap = abs(penalty * spent_before - paid) + penalty * abs(spent - spent_before)
            gap += max(highest - penalty, 0.0) * (spent + loss / (2 * penalty))
        if gap <= tolerance * loss or loss <= zero_loss:
            return multiplier, offset, True
    return multiplier, offset, False
