"""The start for any set, and for Fourier magnitudes: relaxed reflect-reflect."""

import math
from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames import Frame, balanced
from meanwidth.solvers.phase.whitening import whitened

_RELAXATION = 0.5
_RUNS = 2
_MAX_STEPS = 2000
# A mean squared gap this small is the limit of single precision.
_FOUND = 1e-11
GRAPH = 1.0


def reflections(problem: Problem) -> Iterator[Array]:
    """Iterate w <- w + beta (P(2 Q(w) - w) - Q(w)), for projections P and Q on two constraints.

    Its only fixed points are solutions, so it does not stall where descent does.
    """
    direct = balanced(problem).spectrum is not None
    frame = balanced(problem) if direct else whitened(problem, scale_columns=False)
    amplitudes = Amplitudes.of(frame, problem)
    for _ in range(_RUNS):
        step = (_Direct if direct else _Graph)(problem, frame, amplitudes)
        best, least, last = problem.zeros(), math.inf, 0
        for count in range(_MAX_STEPS):
            x, gap = step()
            if gap < least:
                best, least = x, gap
            if TRACE is not None:
                TRACE(count, x, gap)
            if gap < _FOUND or problem.budget.exhausted():
                break
        yield best


TRACE = None


class _Reflector:
    def __init__(self, problem: Problem, frame: Frame, amplitudes: Amplitudes) -> None:
        self.problem, self.frame = problem, frame
        self.scale = float(amplitudes.scale[0])
        self.moduli, self.trust = amplitudes.values.astype(np.float32), amplitudes.trust
        c = frame.random(problem.rng)
        self.w = frame.forward(c)
        self.w += self.correction(self.w)
        self.u = frame.signal(c)[0] * self.scale

    def correction(self, z: Array) -> Array:
        """The change that gives z the measured moduli."""
        return z * (self.trust * (self.moduli / (np.abs(z) + 1e-20) - 1))


class _Direct(_Reflector):
    """Between the moduli and the image of the set, on which orthogonal columns let us project."""

    def __call__(self) -> tuple[Array, float]:
        frame = self.frame
        x = self.problem.project(frame.signal(frame.adjoint(self.w))[0] * self.scale)
        z = frame.forward(frame.coordinates(x[None] / self.scale))
        move = z - self.w
        move += self.correction(z + move)
        self.w += _RELAXATION * move
        return x, squared_norm(move) / move.size


class _Graph(_Reflector):
    """On pairs (x, z), between the graph z = A x and the product of the set and the moduli."""

    def __call__(self) -> tuple[Array, float]:
        frame = self.frame
        x = self.problem.project(self.u)
        change = self.correction(self.w)
        reflected = 2 * x - self.u
        c = frame.coordinates(reflected[None] / self.scale)
        shift = (frame.adjoint(self.w + 2 * change) - c) * (
            frame.spectrum / (frame.spectrum + np.float32(GRAPH))
        )
        move = frame.forward(c + shift) - self.w - change
        self.w += _RELAXATION * move
        self.u = self.u + _RELAXATION * (reflected + frame.signal(shift)[0] * self.scale - x)
        return x, squared_norm(move) / move.size
