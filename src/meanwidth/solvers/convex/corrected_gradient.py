"""Projected gradient on a rough copy of a tall A, corrected from exact products."""

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.core.descent import descend
from meanwidth.models.duality import gap, gap_is_closed
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

# The gap shrinks by these factors: before the first correction, and before each later one.
_FIRST_GAIN, _GAIN = 1e-3, 1e-4
# A well-conditioned problem needs fewer steps; the others are better left to a Gram matrix.
_STEPS, _CORRECTIONS = 20, 5
# Gradients crawl if the loss is this many times as curved along the first of them as it would be
# with orthogonal columns.
_COHERENT = 2.0
# The model is solved to no more than this share of the tolerance.
_FINEST = 0.2


def corrected_gradient(problem: Problem, start: Point) -> Refined:
    """Minimise <u, H u> - 2 <A'r, u> over steps u from a point, then move there and repeat.

    r is the exact residual of the point, so this model of the loss has the exact gradient. H is
    B'B for the rough copy B, so only the move reads A itself. This is iterative refinement, as in
    Moler (1967), within a set.
    """
    point, rough, squares = start, problem.design.rough(), problem.design.squared_column_norms
    length = 1 / (squares.max() or 1.0)
    score = rough.adjoint(start.residual)  # So far from the answer, the gradient may be rough too.
    if squared_norm(rough.forward(score)) > _COHERENT * inner(score, squares * score):
        return Refined(start, converged=False)
    for correction in range(_CORRECTIONS):
        model = _LocalModel(problem, point, score, _GAIN if correction else _FIRST_GAIN)
        step, reached = descend(model, problem.zeros(), model.is_solved, _STEPS, length)
        # The many small entries of an unfinished first step would only burden a working set.
        if not (reached or correction):
            break
        moved = problem.at(problem.project(point.x + step))
        point = moved if moved.loss <= point.loss else point
        if not reached or gap_is_closed(problem, point):
            return Refined(point, converged=reached)
        score = point.score
    return Refined(point, converged=False)


class _LocalModel:
    """The model above as an objective in u. Its z stacks u and H u."""

    convex_set = True

    def __init__(self, problem: Problem, centre: Point, score: Array, gain: float) -> None:
        self._problem, self._centre, self._score = problem, centre, score
        self._rough, self.budget = problem.design.rough(), problem.budget
        self._loss = squared_norm(centre.residual)
        self._enough = gain * (gap(problem, centre.x, score, centre.loss) or 0.0)

    def is_solved(self, step: Array, loss: float, score: Array) -> bool:
        open_gap = gap(self._problem, self._centre.x + step, score, loss) or 0.0
        return open_gap <= max(self._enough, _FINEST * self._problem.tol * loss)

    def proximal(self, step: Array, length: float) -> Array:
        return self._problem.proximal(self._centre.x + step, length) - self._centre.x

    def charge(self, step: Array) -> float:
        return self._problem.charge(self._centre.x + step)

    def forward(self, step: Array) -> Array:
        return np.stack([step, self._rough.normal(step) if step.any() else step])

    def loss(self, z: Array) -> float:
        return self._loss + inner(z[0], z[1] - 2 * self._score)

    def score(self, z: Array) -> Array:
        return self._score - z[1]

    def best_step(self, z: Array, change: Array) -> float:
        curvature = inner(change[0], change[1])
        return inner(change[0], self.score(z)) / curvature if curvature else 0.0
