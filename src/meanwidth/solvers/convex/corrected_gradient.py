"""Projected gradient on a rough copy of a tall A, corrected from exact products."""

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.core.descent import descend
from meanwidth.models.duality import gap, gap_is_closed
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

# The rough copy is good for shrinking the gap by about this factor between corrections.
_GAIN = 3e-6
# A well-conditioned problem needs fewer steps; the others are better left to a Gram matrix.
_STEPS, _CORRECTIONS = 10, 4


def corrected_gradient(problem: Problem, start: Point) -> Refined:
    """Minimise |B u|^2 - 2 <A'r, u> over steps u from a point, then move there and repeat.

    B is the rough copy and r the exact residual of the point, so this model of the loss has the
    exact gradient and nearly the exact curvature. Only the move reads A itself.
    """
    point = start
    length = 1 / (problem.design.squared_column_norms.max() or 1.0)
    for _ in range(_CORRECTIONS):
        model = _LocalModel(problem, point)
        step, reached = descend(model, problem.zeros(), model.is_solved, _STEPS, length)
        moved = problem.at(problem.project(point.x + step))
        point = moved if moved.loss < point.loss else point
        if not reached or gap_is_closed(problem, point):
            return Refined(point, converged=reached)
    return Refined(point, converged=False)


class _LocalModel:
    """The model above as an objective in u. Its z is B u, with <A'r, u> appended."""

    convex_set = True

    def __init__(self, problem: Problem, centre: Point) -> None:
        self._problem, self._centre, self._rough = problem, centre, problem.design.rough()
        self._enough = _GAIN * (gap(problem, centre.x, centre.downhill) or 0.0)
        self.budget = problem.budget

    def is_solved(self, step: Array, loss: float, downhill: Array) -> bool:
        open_gap = gap(self._problem, self._centre.x + step, downhill) or 0.0
        return open_gap <= max(self._enough, 0.3 * self._problem.tol * loss)

    def project(self, step: Array) -> Array:
        return self._problem.project(self._centre.x + step) - self._centre.x

    def forward(self, step: Array) -> Array:
        change = self._rough.forward(step) if step.any() else np.zeros(self._rough.shape[0])
        return np.append(change, inner(self._centre.downhill, step))

    def loss(self, z: Array) -> float:
        return self._centre.loss + squared_norm(z[:-1]) - 2 * z[-1]

    def downhill(self, z: Array) -> Array:
        return self._centre.downhill - (self._rough.adjoint(z[:-1]) if z.any() else 0)

    def best_step(self, z: Array, change: Array) -> float:
        curvature = squared_norm(change[:-1])
        return (change[-1] - inner(z[:-1], change[:-1])) / curvature if curvature else 0.0
