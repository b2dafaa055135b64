"""The moduli that intensities suggest, and least squares on them.

Starts fit amplitudes because that loss has fewer false minima than the intensity loss, and is
well conditioned at an exact solution.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from meanwidth.core.arrays import TINY, Array, inner, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.core.jit import kernel, modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.conjugate_gradients import Descent
from meanwidth.solvers.phase.frame import Frame

# A mean squared error this small makes the intensity loss zero to rounding. The second is the
# relative squared error to aim for in x, and the third the least that rounding allows.
_EXACT, _ACCURATE, _ROUNDING = 2e-19, 4e-18, 1e-30
# The least of many noisy intensities lies about this many standard deviations below zero.
_DEEPEST_NOISE = 2.0
# Noise this large, relative to the signal, leaves a measurement without information.
_USELESS = 1e6
# A start needs only the right basin, so it stops once a few steps gain less than this share.
_ROUGH = 0.02
_MAX_STEPS = 1000


@dataclass(frozen=True)
class Amplitudes:
    """For each problem of a batch, the moduli that B c should have in a frame.

    Attributes:
        values: The moduli, divided by `scale` so that their mean square is about 1.
        noise: The variance of the error in each.
        weights: Numbers between 0 and 1 that mute rows which are missing or drowned in noise.
    """

    frame: Frame
    problems: Sequence[Problem]
    values: Array
    noise: Array
    weights: Array
    scale: Array

    @classmethod
    def of(cls, frame: Frame, *problems: Problem) -> "Amplitudes":
        parts = zip(*(_read(problem, frame) for problem in problems), strict=True)
        stacked = (np.stack(part) if len(problems) > 1 else part[0][None] for part in parts)
        return cls(frame, problems, *stacked)

    def signals(self, c: Array) -> Array:
        return self.frame.signal(c) * self.scale[:, None]

    def fields(self, x: Array) -> Array:
        """The complex measurements of one signal, on the scale of the moduli."""
        return self.frame.forward(self.frame.coordinates(x[None] / self.scale))

    def image(self, fields: Array) -> Array:
        """The signal that comes nearest to these fields, if the columns are orthonormal."""
        return self.signals(self.frame.adjoint(fields))[0]

    @cached_property
    def _single(self) -> Array:
        return self.values.astype(np.float32)

    def project(self, z: Array) -> Array:
        """z with the measured moduli, as far as each row's weight allows."""
        return z * (1 + self.weights * (self._single / (np.abs(z) + TINY) - 1))

    def descend(self, x: Array) -> Array:
        """Descend from each signal until the moduli are met exactly, or progress slows."""
        advance = partial(_advance, self.values, self.weights)
        floors = exact_misfit(self.frame) * self.weights.sum(axis=1)
        descent = Descent(self.frame, self.problems, self.scale, advance, floors)
        return descent.minimise(x, _ROUGH, _MAX_STEPS)[0]


def exact_misfit(frame: Frame) -> float:
    """The mean squared error of the moduli at which exact data are solved."""
    return min(_EXACT, max(_ACCURATE / frame.condition, _ROUNDING))


def _read(problem: Problem, frame: Frame) -> tuple[Array, Array, Array, Array]:
    y, powers = problem.y, frame.powers
    if problem.background is not None:
        lit = problem.background > 0
        least = ((y[lit] + _DEEPEST_NOISE * (problem.sigma or 0)) / problem.background[lit]).min()
        y = y - least * problem.background
    sigma = problem.sigma
    if sigma is None:  # Only noise makes an intensity negative.
        negative = y[y < 0]
        sigma = math.sqrt(squared_norm(negative) / max(negative.size, 1))
    intensities = np.maximum(y, 0)
    intensities *= frame.per_power
    weights = (powers > 0).astype(np.float32)
    noise = np.float32(_USELESS) * (1 - weights)
    if sigma:
        total = max(squared_norm(powers), 1)
        typical = max(inner(y, powers) / total, sigma / math.sqrt(total))
        spread = np.clip(sigma / typical * frame.per_power, 1 / _USELESS**2, _USELESS)
        weights /= 1 + spread**2
        weights /= weights.max() or 1.0
    level = float(np.einsum("i,i", intensities, weights) / (weights.sum() or 1.0)) or 1.0
    intensities /= level
    if sigma:  # The square root scales noise by its slope, which is taken above the noise.
        np.minimum(intensities, _USELESS, out=intensities)
        noise += spread**2 / (4 * np.minimum(intensities, 1 + 1 / spread) + 2 * spread)
    return np.sqrt(intensities, out=intensities), noise, weights, np.sqrt(level) / frame.top_gain


@kernel
def _advance(
    values: Array, weights: Array, members: Array, z: Array, change: Array, out: Array
) -> None:
    # This is one Gauss-Newton step along each line, in the form that `Descent` asks for.
    for k in range(members.size):
        b, w, point, line = values[members[k]], weights[members[k]], z[members[k]], change[k]
        slope, curvature = 0.0, 0.0
        for i in range(b.size):
            size = modulus(point[i])
            radial = (point[i].real * line[i].real + point[i].imag * line[i].imag) / size
            slope += w[i] * radial * (b[i] - size)
            curvature += w[i] * radial * radial
        step, loss = slope / curvature if curvature > 0 else 0.0, 0.0
        for i in range(b.size):
            moved = point[i] + step * line[i]
            size = modulus(moved)
            error = b[i] - size
            loss += w[i] * error * error
            point[i], line[i] = moved, moved * (w[i] * error / size)
        out[0, k], out[1, k] = step, loss
