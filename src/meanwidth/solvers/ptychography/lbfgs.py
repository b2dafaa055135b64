"""Limited-memory BFGS with a preconditioner, in single precision; SciPy's has neither."""

from collections import deque
from collections.abc import Iterator
from typing import TypeAlias

from meanwidth.core.arrays import Array, inner
from meanwidth.solvers.ptychography.joint import JointLoss, Value

# A step that fails to lower the loss is cut by this factor, this many times at most.
_CUT, _MAX_CUTS = 0.3, 6

Pairs: TypeAlias = deque[tuple[Array, Array, float]]
"""Recent steps, each with its change of the gradient and their inner product."""


def lbfgs(loss: JointLoss, v: Array, pairs: Pairs) -> Iterator[tuple[Array, Value]]:
    """Yield v and its evaluation, first at the start and then after each step, until none descends.

    This is the two-loop recursion of Nocedal (1980) with backtracking. It updates `pairs` in place,
    so a similar loss can go on with them.
    """
    value = loss(v)
    while True:
        yield v, value
        step = -_inverse_hessian_times(value.gradient, loss, pairs)
        for _ in range(_MAX_CUTS):
            if (trial := loss(moved := v + step)).loss < value.loss:
                break
            step *= _CUT
        else:
            return
        change = trial.gradient - value.gradient
        if (curvature := inner(step, change)) > 0:
            pairs.append((step, change, curvature))
        v, value = moved, trial


def _inverse_hessian_times(gradient: Array, loss: JointLoss, pairs: Pairs) -> Array:
    direction, shares = gradient.copy(), []
    for step, change, curvature in reversed(pairs):
        shares.append(inner(step, direction) / curvature)
        direction -= shares[-1] * change
    direction = loss.precondition(direction)
    if pairs:
        _, change, curvature = pairs[-1]
        if (expected := inner(change, loss.precondition(change))) > 0:
            direction *= curvature / expected
    for (step, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        direction += (share - inner(change, direction) / curvature) * step
    return direction
