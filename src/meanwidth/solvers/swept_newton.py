"""The fast refiner for a convex likelihood over an l1 or a group ball of stored columns."""

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csc_array

from meanwidth.core.arrays import Array, blocks, inner, reciprocal, squared_norm
from meanwidth.core.jit import kernel
from meanwidth.designs import Dense, Design
from meanwidth.designs.base import StoredColumns
from meanwidth.designs.gram import add_products
from meanwidth.designs.sparse import SparseMatrix
from meanwidth.models.duality import gap, gap_is_small
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.convex.block_descent import (
    Blocks,
    bound_curvatures,
    sweep_blocks,
    working_blocks,
)
from meanwidth.solvers.roles import Refined

# A problem that needs more steps, or more sweeps for one step, is better left to exact solves.
_MAX_STEPS, _MAX_SWEEPS, _MAX_HALVINGS = 40, 500, 40
# A step is solved to this share of the relative gap to the power 3/2, which keeps the convergence
# superlinear, and at the end to the second share of the tolerance.
_FORCING, _FINEST = 0.03, 0.1
# A round admits this multiple of the blocks in use, or the second number.
_GROWTH, _LEAST_BATCH = 2, 100
# With this many rows for each column, sweeps run on a factor of the Gram matrix. That is summed
# over the second number of rows at a time, which stay in the cache.
_TALL, _CACHED_ROWS = 30, 1024
# A column depends on others if less than this share of its squared norm lies outside their span.
_DEPENDENT = 1e-10
# Ties are sought among the columns whose score is this share of the multiplier, unless that takes
# more than the second number of multiplications.
_TIED, _TIE_WORK = 1 - 1e-4, 2**28


def swept_newton(problem: Problem, start: Point) -> Refined:
    """Proximal Newton steps on a working set, each solved by sweeps over its weighted columns.

    This is the method of Friedman, Hastie and Tibshirani (2010), with the multiplier of the ball
    found by the sweeps. While many columns want to enter the working set, it is renewed after each
    step. After that A is not read again until the gap on the working set has closed. A ball that
    does not bind is left to the next refiner, which can tell if the loss falls for ever.
    """
    likelihood, point, score, working = problem.likelihood, start, start.score, None
    offset = likelihood.offset(start.z)
    slopes = likelihood.weighted(likelihood.score(start.z + offset))
    multiplier = problem.penalty or max(inner(score, start.x), 0) / problem.ball.size
    for _ in range(_MAX_STEPS):
        open_gap = gap(problem, point.x, score, point.loss) or 0.0
        if gap_is_small(problem, point.loss, open_gap):
            if working is None:
                point.score, bound = score, max(point.loss - 2 * max(open_gap, 0), 0)
                tied = multiplier > 0 and _has_tie(problem, point, multiplier)
                return Refined(point, multiplier > 0, ambiguous=tied, bound=bound)
            working, score = None, problem.adjoint(slopes)
            continue
        working = working or _WorkingSet(problem, point.x, score, multiplier)
        if problem.budget.exhausted() or not (multiplier or working.is_growing):
            break
        share = max(_FORCING * min(2 * open_gap / point.loss, 1) ** 1.5, _FINEST * problem.tol)
        _, weights = likelihood.working_response(point.z, offset)
        reached, multiplier, solved = working.step(point, slopes, weights, multiplier, share)
        point, offset, taken = shortened(problem, point, offset, reached)
        problem.budget.show(problem, point.x, point.loss)
        if not (solved and taken):
            break
        slopes = likelihood.weighted(likelihood.score(point.z + offset))
        if working.is_growing:
            working, score = None, problem.adjoint(slopes)
        else:
            score = problem.zeros()
            score[working.members] = working.design.adjoint(slopes)
    return Refined(point, converged=False)


def shortened(
    problem: Problem, point: Point, offset: float, reached: Point
) -> tuple[Point, float, float]:
    """The first of ever shorter steps that does not raise the loss, its offset and its share."""
    likelihood, trial, share = problem.likelihood, reached, 1.0
    for _ in range(_MAX_HALVINGS):
        moved = likelihood.offset(trial.z, offset + np.mean(point.z - trial.z))
        trial.loss = float(likelihood.row_losses(trial.z, moved).sum()) + problem.charge(trial.x)
        if trial.loss <= point.loss + problem.loss_rounding(point.loss) / 100:
            return trial, moved, share
        share /= 2
        x, z = point.x + share * (reached.x - point.x), point.z + share * (reached.z - point.z)
        trial = Point(problem, x, z)
    return point, offset, 0.0


class _WorkingSet:
    """The blocks that x uses, and those with most to offer.

    Attributes:
        members: Their columns, block by block.
        is_growing: Whether many blocks outside x break their optimality conditions.
    """

    def __init__(self, problem: Problem, x: Array, score: Array, multiplier: float) -> None:
        self._problem = problem
        self.members, self._edges, self._costs, self.is_growing = working_blocks(
            problem, x, score, multiplier, _LEAST_BATCH, _GROWTH
        )
        self._columns = values, rows, starts = problem.design.stored_columns(self.members)[:3]
        shape = problem.y.size, self.members.size
        if rows is None:
            self.design: Design = Dense(values.reshape(shape, order="F"))
        else:
            self.design = SparseMatrix(csc_array((values, rows, starts), shape))

    def step(
        self, point: Point, slopes: Array, weights: Array, multiplier: float, share: float
    ) -> tuple[Point, float, bool]:
        """Minimise the quadratic model at the point, to a gap of this share of the loss.

        Returns the point reached, its multiplier, and whether the sweeps closed that gap.
        """
        problem, (values, rows, starts) = self._problem, self._columns
        scales = roots = np.sqrt(weights)
        residual = slopes * reciprocal(roots)
        if rows is None and roots.size > _TALL * self.members.size:
            values, roots, residual = _compressed(values.reshape(-1, roots.size), roots, residual)
            starts, scales = roots.size * np.arange(starts.size), np.ones(roots.size)
        centred = problem.likelihood.intercept
        values, means, squares = _weighted(values, rows, starts, scales, roots, centred)
        columns = StoredColumns(values, rows, starts, means, roots, squared_norm(roots))
        curvatures = squares[self._edges[:-1]]
        if curvatures.size < squares.size:
            bound_curvatures(columns, self._edges, np.zeros_like(residual), curvatures)
        entries, size, ball = point.x[self.members], squared_norm(residual), problem.ball
        multiplier, _, solved = sweep_blocks(
            columns, Blocks(self._edges, self._costs, curvatures), entries, residual, ball.size,
            problem.penalty, multiplier, size, 0.0, share * point.loss / size, _MAX_SWEEPS,
        )  # fmt: skip
        x = problem.zeros()
        x[self.members] = entries
        if (spent := ball.size_of(x)) > ball.size or (spent and multiplier > problem.penalty):
            x *= ball.size / spent
        return Point(problem, x, self.design.forward(x[self.members])), multiplier, solved


def _compressed(columns: Array, roots: Array, residual: Array) -> tuple[Array, Array, Array]:
    """Short vectors with the inner products of the weighted columns, the roots and the residual."""
    gram = np.zeros((len(columns) + 2,) * 2)
    for block in blocks(roots.size, 1, _CACHED_ROWS):
        vectors = np.empty((len(gram), block.stop - block.start))
        vectors[0], vectors[-1] = roots[block], residual[block]
        np.multiply(columns[:, block], roots[block], out=vectors[1:-1])
        add_products(vectors, 0, gram)
    # Dependent columns have a factor too, if the step is damped a little.
    np.fill_diagonal(gram, (1 + _DEPENDENT) * gram.diagonal() + np.finfo(float).tiny)
    factor = np.linalg.cholesky(gram)
    return factor[1:-1].ravel(), factor[0], factor[-1]


@kernel
def _weighted(
    values: Array, rows: Array | None, starts: Array, scales: Array, roots: Array, centred: bool
) -> tuple[Array, Array, Array]:
    """The columns with their rows scaled, their parts along `roots`, and the squares left."""
    count, mass = starts.size - 1, np.sum(roots * roots)
    scaled, means, squares = np.empty(values.size), np.empty(count), np.empty(count)
    for j in range(count):
        column, out = values[starts[j] : starts[j + 1]], scaled[starts[j] : starts[j + 1]]
        along = square = 0.0
        for i in range(column.size):
            row = np.uintp(i) if rows is None else rows[starts[j] + i]
            out[i] = value = column[i] * scales[row]
            along, square = along + value * roots[row], square + value * value
        means[j] = centred * along / mass
        squares[j] = max(square - means[j] * along, 0.0)
    return scaled, means, squares


def _has_tie(problem: Problem, point: Point, multiplier: float) -> bool:
    """Whether the columns that meet their conditions with equality depend on each other."""
    _, group_of, weights, _ = problem.sum_of_norms
    if group_of is not None or not problem.design.dense:
        return False
    prices = _TIED * multiplier * (1.0 if weights is None else weights)
    tight = np.flatnonzero((point.x != 0) | (np.abs(point.score) >= prices))
    if not 0 < tight.size**2 * problem.y.size <= _TIE_WORK:
        return False
    columns, used = problem.design.columns(tight), problem.likelihood.row_weights > 0
    columns = columns if used.all() else np.ascontiguousarray(columns[:, used])
    if problem.likelihood.intercept:
        columns -= columns.mean(axis=1, keepdims=True)
    add_products(columns, 0, gram := np.zeros((tight.size,) * 2))
    units = reciprocal(np.sqrt(gram.diagonal()))
    return bool(dpstrf(gram * np.outer(units, units), _DEPENDENT, lower=True)[2] < tight.size)
