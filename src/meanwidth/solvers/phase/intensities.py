"""The true loss, |y - |A x|^2|^2, as conjugate gradients see it. Along a line it is a quartic."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.conjugate_gradients import Descent
from meanwidth.solvers.phase.frames import Frame

_NEWTON_STEPS = 100


def intensity_loss(frame: Frame, problems: Sequence[Problem]) -> Descent:
    y = np.stack([problem.centred(problem.y) for problem in problems])
    levels = np.abs(y).max(axis=1)
    levels[levels == 0] = 1
    y /= levels[:, None]
    background = problems[0].background
    background = np.zeros(y.shape[1]) if background is None else background
    advance = partial(_advance, y, frame.powers, background)
    floors = np.array([0.9 * problem.zero_loss for problem in problems]) / levels**2

    return Descent(frame, problems, np.sqrt(levels) / frame.top_gain, advance, floors)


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
        if vv - bv * bv <= 1e-12 * vv and uu - bu * bu <= 1e-12 * uu:
            step = 0.0  # the background mimics this whole line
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
