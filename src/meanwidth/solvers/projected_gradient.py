"""The generic refiner: projected gradient, for any set, design and model."""

import math

from meanwidth.core.arrays import Array, inner
from meanwidth.core.descent import descend
from meanwidth.models import LINEAR
from meanwidth.models.duality import bounded_part, is_proved
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 20_000
# Without progress for this many steps, or for a quarter of those taken, the search has converged.
_PATIENCE = 20
# Progress is a fall in the loss by this share of the tolerance.
_PROGRESS = 1e-3


def projected_gradient(problem: Problem, start: Point) -> Refined:
    """Iterate x <- P(x - t grad) until the duality gap closes or, lacking one, the loss settles."""
    x, converged = descend(problem, start.x, _StoppingRule(problem), _MAX_STEPS)
    return Refined(problem.at(x), converged)


class _StoppingRule:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._provable = problem.model is LINEAR and problem.convex_set
        self._loss = self._slope = math.inf
        self._steps = self._last_progress = 0

    def __call__(self, x: Array, loss: float, downhill: Array) -> bool:
        problem = self._problem
        gap, slope = self._optimality(x, loss, downhill) if self._provable else (loss, math.inf)
        if is_proved(problem, loss, loss - gap, share=0.8):
            return True
        self._steps += 1
        # The loss stops changing long before the gap is closed, so a falling gap is progress too.
        if loss < self._loss * (1 - _PROGRESS * problem.tol) or slope < 0.9 * self._slope:
            self._loss, self._slope = min(loss, self._loss), min(slope, self._slope)
            self._last_progress = self._steps
        patience = _PATIENCE * (5 if math.isfinite(slope) else 1)
        return self._steps - self._last_progress > max(patience, self._steps // 4)

    def _optimality(self, x: Array, loss: float, downhill: Array) -> tuple[float, float]:
        """The duality gap 2 (h(g) - <g, x>), and a measure of the distance from closing it."""
        within = self._problem.within
        bounded = bounded_part(self._problem, downhill, math.sqrt(loss))
        if bounded is None:
            unbounded = within.unbounded_part(downhill)
            assert unbounded is not None
            return loss, math.sqrt(inner(unbounded, unbounded))
        reach = within.support_function(bounded)
        if reach is None:
            return loss, math.inf
        gap = 2 * (float(reach) - inner(downhill, x))
        return min(gap, loss), gap
