"""Approximate message passing over the l1 ball, for operators that act like random matrices."""

import math

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.duality import gap, is_proved
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 300
# The gap of a suitable design halves within this many steps; any other is soon given up.
_PATIENCE = 8
# Momentum of 1 would never decay.
_MAX_MOMENTUM = 0.9


def onsager(problem: Problem, start: Point) -> Refined:
    """Iterate G <- A'r + b G and x <- P(x + G / c), with c the mean squared column norm.

    The momentum b is the divergence of the projection over the number of equations: the Onsager
    term, which makes the error of x + G / c fresh noise at each step. The fixed points are those
    of projected gradient, reached at the rate sqrt(b) even when the data are exact.
    """
    if not (scale := problem.design.mean_squared_column_norm):
        return Refined(start, converged=False)
    point = best = start
    momentum = min(np.count_nonzero(start.x) / problem.n, _MAX_MOMENTUM)
    drift = start.downhill / (scale * (1 - momentum))
    least_gap, waited = math.inf, 0
    for _ in range(_MAX_STEPS):
        open_gap = 2 * (gap(problem, point.x, point.downhill) or 0.0)
        if is_proved(problem, point.loss, max(point.loss - open_gap, 0), share=0.8):
            return Refined(point, converged=True)
        least_gap, waited = (open_gap, 0) if open_gap < least_gap / 2 else (least_gap, waited + 1)
        if (
            waited > _PATIENCE
            or point.loss > problem.null_loss + start.loss
            or problem.budget.exhausted()
        ):
            break
        target = point.x + drift
        point = problem.at(problem.project(target))
        best = point if point.loss < best.loss else best
        drift *= min(_divergence(point.x, target) / problem.equations, _MAX_MOMENTUM)
        drift += point.downhill / scale
    return Refined(best, converged=False)


def _divergence(shrunk: Array, target: Array) -> float:
    """A surviving entry moves freely in modulus, and in phase by the factor that it shrank."""
    if shrunk.dtype.kind != "c":
        return int(np.count_nonzero(shrunk))
    support = np.flatnonzero(shrunk)
    return support.size + float(np.abs(shrunk[support] / target[support]).sum())
