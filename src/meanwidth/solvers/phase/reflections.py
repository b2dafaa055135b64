"""The start for any set, and for Fourier magnitudes: relaxed reflect-reflect."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.douglas_rachford import douglas_rachford
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.balancing import nearest
from meanwidth.solvers.phase.whitening import whitened

_RUNS, _MAX_STEPS = 3, 5000
# A run ends once its gap has not fallen by this factor for the second number of steps, or for the
# third if it works on the graph of A.
_PROGRESS, _PATIENCE, _GRAPH_PATIENCE = 0.8, 1000, 400
_RELAXATION, _GRAPH_RELAXATION = 0.6, 0.5
# Where the measurements alone fix the signal, descent is tried at this mean squared gap, and again
# whenever the gap has fallen by the second factor. Noise keeps the gap open, so it is also tried
# at regular intervals.
_NEAR, _NEARER, _DESCENT_PERIOD = 1e-4, 0.1, 200
# Projecting an exact descent on the set may cost this factor in loss, which refiners win back.
_NEARLY_EXACT = 1e3
# A mean squared gap this small is the limit of single precision.
_FOUND = 1e-11


def reflections(problem: Problem) -> Iterator[Array]:
    """Relaxed reflect-reflect, the name that Elser (2016) gives the Douglas-Rachford iteration.

    It iterates w <- w + beta (Q(2 P w - w) - P w), for projections P and Q on two constraints. Its
    only fixed points are solutions, so it does not stall where descent does. It nears a solution
    slowly, so descent finishes the work.
    """
    amplitudes = Amplitudes.of(whitened(problem, problem.within.ignores_units), problem)
    for _ in range(_RUNS):
        yield _run(problem, amplitudes)


def _run(problem: Problem, amplitudes: Amplitudes) -> Array:
    frame = amplitudes.frame
    iterate, patience = (_direct, _PATIENCE) if frame.basis is None else (_graph, _GRAPH_PATIENCE)
    steps = iterate(problem, amplitudes, frame.random(problem.rng))
    overdetermined = problem.n > frame.rank * (1 + problem.is_complex)
    near = _NEAR if overdetermined else 0.0
    best, least, milestone, deadline = problem.zeros(), math.inf, math.inf, 0
    polished: list[Point] = []
    for count, (x, move) in enumerate(islice(steps, _MAX_STEPS), 1):
        if (gap := squared_norm(move) / move.size) < least:
            best, least = x, gap
        if gap < _PROGRESS * milestone:
            milestone, deadline = gap, count + patience
        if gap < near or (overdetermined and count % _DESCENT_PERIOD == 0):
            near = _NEARER * gap if gap < near else near
            point = problem.at(nearest(problem, amplitudes.descend(x[None])[0]))
            polished = [min([*polished, point], key=lambda each: each.loss)]
            problem.budget.show(problem, point.x, point.loss)
            if point.loss <= _NEARLY_EXACT * problem.exact_loss:
                break
        if gap < _FOUND or count >= deadline or problem.budget.exhausted():
            break
    return min([*polished, problem.at(best)], key=lambda each: each.loss).x


def _direct(problem: Problem, amplitudes: Amplitudes, c: Array) -> Iterator[tuple[Array, Array]]:
    """Reflect between the moduli and the image of the set, which needs orthogonal columns."""
    x = problem.zeros()

    def on_image(w: Array) -> Array:
        nonlocal x
        x = nearest(problem, amplitudes.image(w))
        return amplitudes.fields(x)

    start = amplitudes.project(amplitudes.frame.forward(c))
    for step in douglas_rachford(on_image, amplitudes.project, start, _RELAXATION):
        yield x, step.move


def _graph(problem: Problem, amplitudes: Amplitudes, c: Array) -> Iterator[tuple[Array, Array]]:
    """Reflect pairs (x, z) between the graph z = A x and the product of the set and the moduli."""
    frame, d = amplitudes.frame, problem.d
    assert frame.spectrum is not None
    shares = frame.spectrum / (frame.spectrum + frame.spectrum.mean())

    def on_constraints(v: Array) -> Array:
        x = nearest(problem, problem.in_field(v[0, :d]))
        return np.hstack([x[None], amplitudes.project(v[:, d:])])

    def on_graph(v: Array) -> Array:
        c = frame.coordinates(v[:, :d] / amplitudes.scale)
        shift = shares * (frame.adjoint(v[:, d:]) - c)
        return np.hstack([v[:, :d] + amplitudes.signals(shift), frame.forward(c + shift)])

    start = np.hstack([amplitudes.signals(c), amplitudes.project(frame.forward(c))])
    for step in douglas_rachford(on_constraints, on_graph, start, _GRAPH_RELAXATION):
        yield problem.in_field(step.x[0, :d]), step.move[:, d:]
