"""The refiner for the whole space or a subspace: conjugate gradients on the intensity loss."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.phase.conditioning import search_frame
from meanwidth.solvers.phase.conjugate_gradients import minimise
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 3000
# Recent steps must gain less than this share of the tolerance, since slow ones may follow.
_STRICTNESS = 0.3
_NEWTON_STEPS = 100


def intensity_descent(problem: Problem, start: Point) -> Refined:
    """Minimise |y - |A x|^2|^2, which is a quartic along any line, with exact line searches."""
    if start.loss <= problem.zero_loss:
        return Refined(start, converged=True)
    x, converged = descend_together([problem], start.x[None], start.z[None])
    point = problem.at(x[0])
    return Refined(point if point.loss < start.loss else start, bool(converged[0]))


def descend_together(
    problems: Sequence[Problem], x: Array, measured: Array | None = None
) -> tuple[Array, Array]:
    """The same for problems that differ only in y: the signals, and which of them converged."""
    first = problems[0]
    frame = search_frame(first)
    y = np.stack([problem.centred(problem.y) for problem in problems])
    levels = np.abs(y).max(axis=1)
    levels[levels == 0] = 1
    background = np.zeros(y.shape[1]) if first.background is None else first.background
    advance = partial(_advance, y / levels[:, None], frame.powers, background)
    floors = np.array([0.9 * problem.zero_loss for problem in problems]) / levels**2
    scale, tol = np.sqrt(levels) / frame.top_gain, _STRICTNESS * max(first.tol, 1e-13)
    return minimise(frame, problems, x, scale, advance, floors, tol, _MAX_STEPS, measured)


@kernel
def _advance(
    y: Array, powers: Array, background: Array, members: Array, z: Array, change: Array, out: Array
) -> None:
    # Along the line the residual is r - t u - t^2 v, less its part along the background.
    for k in range(members.size):
        target, point, line = y[members[k]], z[members[k]], change[k]
        offset = 0.0
        for i in range(target.size):
            offset += background[i] * powers[i] * (point[i].real ** 2 + point[i].imag ** 2)
        ru = rv = uu = uv = vv = bu = bv = 0.0
        for i in range(target.size):
            p, q = point[i], line[i] * 1.0
            r = target[i] - powers[i] * (p.real**2 + p.imag**2) + offset * background[i]
            u = 2 * powers[i] * (p.real * q.real + p.imag * q.imag)
            v = powers[i] * (q.real**2 + q.imag**2)
            ru, rv, uu, uv, vv = ru + r * u, rv + r * v, uu + u * u, uv + u * v, vv + v * v
            bu, bv = bu + background[i] * u, bv + background[i] * v
        step = _quartic_minimum(ru, uu - bu * bu - 2 * rv, uv - bu * bv, vv - bv * bv)
        offset += step * (bu + step * bv)
        loss = 0.0
        for i in range(target.size):
            p = point[i] + step * line[i]
            r = target[i] - powers[i] * (p.real**2 + p.imag**2) + offset * background[i]
            loss += r * r
            point[i], line[i] = p, p * (powers[i] * r)
        out[0, k], out[1, k] = step, loss


@kernel
def _quartic_minimum(slope: float, bend: float, cubic: float, quartic: float) -> float:
    """A downhill minimum of -2 slope t + bend t^2 + 2 cubic t^3 + quartic t^4."""
    if slope == 0 or not (quartic > 0 or bend > 0):
        return 0.0
    sign = 1.0 if slope > 0 else -1.0
    slope, cubic = sign * slope, sign * cubic
    low, high = 0.0, np.inf
    t = min(slope / bend if bend > 0 else np.inf, (slope / max(quartic, 0.0)) ** (1 / 3))
    for _ in range(_NEWTON_STEPS):  # Newton's method on the derivative, kept inside a bracket
        derivative = t * (bend + t * (3 * cubic + t * 2 * quartic)) - slope
        low, high = (t, high) if derivative < 0 else (low, t)
        moved = t - derivative / (bend + t * 6 * (cubic + t * quartic))
        if abs(moved - t) <= 1e-9 * t:
            break
        t = moved if low < moved < high else min(2 * t, (low + high) / 2)
    return sign * t
