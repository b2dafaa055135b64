"""Refiners for subspaces and for bounds: conjugate gradients on the loss |y - |A x|^2|^2."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.core.jit import kernel, square
from meanwidth.models.problem import Point, Problem
from meanwidth.models.quartic import intensity_step
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.balancing import balanced
from meanwidth.solvers.phase.conjugate_gradients import Descent
from meanwidth.solvers.phase.frame import Frame
from meanwidth.solvers.phase.projected_descent import or_origin
from meanwidth.solvers.phase.whitening import search_frame
from meanwidth.solvers.roles import Refined

_MAX_STEPS = 3000
# Recent steps must gain less than this share of the tolerance, since slow ones may follow.
_STRICTNESS = 0.3
# Below this share of the exact loss, only the rounding of single-precision data is left to fit.
_ROUNDING_SHARE = 0.1
# A start with this many times the loss of x = 0 is scaled to y, or single precision may overflow.
_FAR_TOO_BRIGHT = 1e6
# From beyond this share of that loss, an operator's amplitudes are fitted first, since the
# intensities of an instrument are often too uneven to descend on.
_FAR = 0.01
# A descent ends at this share of the loss that counts as zero, clear of rounding in the final risk.
_FLOOR = 0.9
_MAX_ROUNDS, _STEPS_PER_ROUND = 60, 40
# The search is left to projected gradient after this many rounds without a better point.
_PATIENCE = 8
# A step of this relative size shows which entries the gradient presses against their bounds.
_NUDGE = 1e-9


def intensity_descent(problem: Problem, start: Point) -> Refined:
    """The conjugate gradients of Polak and Ribière (1969), with exact line searches."""
    if start.loss <= max(problem.zero_loss, _ROUNDING_SHARE * problem.exact_loss):
        return Refined(start, converged=True)
    point, frame = _dimmed(problem, start), balanced(problem)
    if not (frame.is_stored or frame.mask_count) and start.loss > _FAR * problem.null_loss:
        point = problem.at(Amplitudes.of(frame, problem).descend(point.x[None])[0])
    x, converged = descend_together([problem], point.x[None], point.z[None])
    return or_origin(problem, problem.at(x[0]), bool(converged[0]))


def descend_together(
    problems: Sequence[Problem], x: Array, measured: Array | None = None
) -> tuple[Array, Array]:
    """The same for problems that differ only in y: the signals, and which of them converged."""
    first = problems[0]
    loss = _intensity_loss(search_frame(first), problems)
    return loss.minimise(x, _STRICTNESS * first.tol, _MAX_STEPS, measured)


def bounded_descent(problem: Problem, start: Point) -> Refined:
    """An active-set method: descend freely, clip, and hold the clipped entries.

    Entries that the gradient moves inwards are released, but only from a point that improves on
    all before it; clipping disturbs the brightest measurements, and the gradient with them.
    """
    frame = balanced(problem)
    point = best = _dimmed(problem, start)
    failures = 0
    held = np.zeros(problem.d, bool)
    for _ in range(_MAX_ROUNDS):
        if best.loss <= problem.zero_loss:
            return Refined(best, converged=True)
        if failures == _PATIENCE or problem.budget.exhausted():
            break
        if point is best:
            nudge = _NUDGE * np.abs(point.x).max() * np.sign(point.score)
            held = problem.project(point.x + nudge) == point.x
        loss = replace(_intensity_loss(frame, [problem]), movable=~held[frame.free])
        x, _ = loss.minimise(point.x[None], problem.tol, _STEPS_PER_ROUND, point.z[None])
        released, point = point is best, problem.at(problem.project(x[0]))
        problem.budget.show(problem, point.x, point.loss)
        clipped = point.x != x[0]
        held |= clipped
        if released and not clipped.any() and best.loss - point.loss <= problem.tol * best.loss:
            return or_origin(problem, point if point.loss < best.loss else best, converged=True)
        failures = 0 if point.loss < best.loss else failures + 1
        best = best if failures else point
    return Refined(best, converged=False)


def _dimmed(problem: Problem, start: Point) -> Point:
    if start.loss <= _FAR_TOO_BRIGHT * problem.null_loss:
        return start
    dimming = np.sqrt(np.abs(problem.y).sum() / squared_norm(start.z))
    return problem.at(problem.project(dimming * start.x))


def _intensity_loss(frame: Frame, problems: Sequence[Problem]) -> Descent:
    y = np.stack([problem.likelihood.centred(problem.y) for problem in problems])
    levels = np.abs(y).max(axis=1)
    levels[levels == 0] = 1
    y /= levels[:, None]
    background = problems[0].background
    background = np.zeros(y.shape[1]) if background is None else background
    advance = partial(_advance, y, frame.powers, background)
    floors = np.array([_FLOOR * problem.zero_loss for problem in problems]) / levels**2
    return Descent(frame, problems, np.sqrt(levels) / frame.top_gain, advance, floors)


@kernel
def _advance(
    y: Array, powers: Array, background: Array, members: Array, z: Array, change: Array, out: Array
) -> None:
    for k in range(members.size):
        target, point, line = y[members[k]], z[members[k]], change[k]
        step, offset = intensity_step(target, powers, background, point, line)
        loss = 0.0
        for i in range(target.size):
            p = point[i] + step * line[i]
            r = target[i] - powers[i] * square(p) + offset * background[i]
            loss += r * r
            point[i], line[i] = p, p * (powers[i] * r)
        out[0, k], out[1, k] = step, loss
