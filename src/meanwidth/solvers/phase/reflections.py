"""The start for any set, and for Fourier magnitudes: relaxed reflect-reflect."""

import math
from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import TINY, Array, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames.balancing import balanced
from meanwidth.solvers.phase.frames.base import Frame
from meanwidth.solvers.phase.frames.whitening import whitened

_RUNS = 3
# A run ends after this many steps, or after `patience` steps without this much progress.
_MAX_STEPS, _PROGRESS = 5000, 0.8
# Where the measurements alone fix the signal, descent is tried at this mean squared gap, and again
# whenever the gap has fallen by the second factor. Noise keeps the gap open, so it is also tried
# at regular intervals.
_NEAR, _NEARER, _DESCENT_PERIOD = 1e-4, 0.1, 200
# Projecting an exact descent on the set may cost this factor in loss, which refiners win back.
_NEARLY_EXACT = 1e3
# A mean squared gap this small is the limit of single precision.
_FOUND = 1e-11


def reflections(problem: Problem) -> Iterator[Array]:
    """Iterate w <- w + beta (P(2 Q(w) - w) - Q(w)), for projections P and Q on two constraints.

    Its only fixed points are solutions, so it does not stall where descent does. It nears one
    slowly, so descent finishes the work.
    """
    direct = balanced(problem).spectrum is not None
    frame = balanced(problem) if direct else whitened(problem, scale_columns=False)
    amplitudes = Amplitudes.of(frame, problem)
    for _ in range(_RUNS):
        yield _run((_Direct if direct else _Graph)(problem, frame, amplitudes))


def _run(reflector: "_Direct | _Graph") -> Array:
    problem, frame = reflector.problem, reflector.frame
    overdetermined = problem.n > (frame.rank or frame.size) * (2 if problem.is_complex else 1)

    near = _NEAR if overdetermined else 0.0
    best, least, milestone, deadline = problem.zeros(), math.inf, math.inf, 0
    polished: list[Point] = []
    for count in range(1, _MAX_STEPS + 1):
        x, gap = reflector.step()
        if gap < least:
            best, least = x, gap
        if gap < _PROGRESS * milestone:
            milestone, deadline = gap, count + reflector.patience
        if gap < near or (overdetermined and count % _DESCENT_PERIOD == 0):
            near = _NEARER * gap if gap < near else near
            moved = reflector.amplitudes.polish(frame, [problem], x[None])[0]
            polished = [min([*polished, problem.at(problem.project(moved))], key=_loss)]
            if polished[0].loss <= _NEARLY_EXACT * problem.exact_loss:
                break
        if gap < _FOUND or count >= deadline or problem.budget.exhausted():
            break
    return min([*polished, problem.at(best)], key=_loss).x


def _loss(point: Point) -> float:
    return point.loss


class _Reflector:
    """The state of a run: w, and for the graph a signal u. Subclasses set beta and the patience."""

    def __init__(self, problem: Problem, frame: Frame, amplitudes: Amplitudes) -> None:
        self.problem, self.frame, self.amplitudes = problem, frame, amplitudes
        self.scale = float(amplitudes.scale[0])
        self._moduli = amplitudes.values.astype(np.float32)
        c = frame.random(problem.rng)
        self.w = frame.forward(c)
        self.w += self.correction(self.w)
        self.u = frame.signal(c)[0] * self.scale

    def correction(self, z: Array) -> Array:
        """The change that gives z the measured moduli."""
        return z * (self.amplitudes.trust * (self._moduli / (np.abs(z) + TINY) - 1))


class _Direct(_Reflector):
    """Between the moduli and the image of the set, on which orthogonal columns let us project."""

    relaxation, patience = 0.6, 1000

    def step(self) -> tuple[Array, float]:
        frame = self.frame
        x = self.problem.project(frame.signal(frame.adjoint(self.w))[0] * self.scale)
        z = frame.forward(frame.coordinates(x[None] / self.scale))
        move = z - self.w
        move += self.correction(z + move)
        self.w += self.relaxation * move
        return x, squared_norm(move) / move.size


class _Graph(_Reflector):
    """On pairs (x, z), between the graph z = A x and the product of the set and the moduli."""

    relaxation, patience = 0.5, 400

    def step(self) -> tuple[Array, float]:
        frame = self.frame
        assert frame.spectrum is not None
        x, change = self.problem.project(self.u), self.correction(self.w)
        reflected = 2 * x - self.u
        c = frame.coordinates(reflected[None] / self.scale)
        shift = frame.adjoint(self.w + 2 * change) - c
        shift *= frame.spectrum / (frame.spectrum + 1)
        move = frame.forward(c + shift) - self.w - change
        self.w += self.relaxation * move
        self.u = self.u + self.relaxation * (reflected + frame.signal(shift)[0] * self.scale - x)
        return x, squared_norm(move) / move.size
